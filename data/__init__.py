"""Data that ships with minirc. This folder is installed as the package `minirc_data`."""
