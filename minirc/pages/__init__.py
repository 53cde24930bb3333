"""What the saved pages, the notebook view and the lab are made of. It knows no particular model.

Python describes a pass of a model as a View (view.py), and document.py wraps that in one file of
HTML. There explorer.js draws it, with heads.js for the grid and panel.js for one map.
"""
