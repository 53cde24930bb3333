"""The exercises. Each is one file in starters/, one in solutions/, and a line in catalogue.py."""
