"""`minirc lab`: a page on which to change a model's attention, and see its result move.

server.py keeps nothing for a tab: each request brings its text and its edits (edits.py). An
Experiment (experiment.py) runs the model with them, and lab.js shows the reply. On the site, a
web worker takes the server's part (website/in_browser/lab.py).
"""
