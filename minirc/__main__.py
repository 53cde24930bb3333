from minirc.cli import main

raise SystemExit(main())
