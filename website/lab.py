"""The lab without a server: its page, which runs in_browser/lab.py in a web worker."""

from pathlib import Path

from website.in_browser.lab import packaged_bench
from website.python import Python


def write_lab(folder: Path, python: Python) -> None:
    folder.mkdir(parents=True)
    worker = python.worker("website.in_browser.lab", models=True)
    (folder / "index.html").write_text(packaged_bench().html(worker), "utf-8")
