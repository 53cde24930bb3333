"""The files that `minirc exercises start` copies."""
