"""`./run site`: the lessons, the manual and the lab as static files. See docs/site.md.

building.py has the steps. pages.py gathers what Sphinx reads, and python.py what runs in a browser.
The pages' scripts are in static/, and the Python that they call is in in_browser/.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"  # git ignores it
SITE = BUILD / "site"
