# Installs minirc where it is missing, as on Colab. Anywhere else this cell does nothing.
import importlib.util
import os
import subprocess
import sys

if not getattr(importlib.util.find_spec("minirc"), "origin", None):
    address = ".."  # a checkout, a git URL or a wheel
    here = os.path.dirname(globals().get("__file__", "")) or "."
    command = [sys.executable, "-m", "pip", "install", address]
    pip = subprocess.run(command, cwd=here, capture_output=True, text=True)
    if pip.returncode:
        sys.exit(
            f"{pip.stderr}\npip could not install minirc from {address}. Ask your instructor for "
            "the course's git URL or wheel, set `address` above to it, and run this again."
        )
    importlib.invalidate_caches()
