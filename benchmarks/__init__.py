"""minirc beside PyTorch. Run `python -m benchmarks --help` in the checkout."""
