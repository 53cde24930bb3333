"""How long the site's lab keeps you waiting, in headless Chromium. Build the site first.

It makes the edits of benchmarks/lab.py, on the same text of 100 tokens.
"""

import os
import shutil
import threading
from statistics import median
from urllib.parse import urlencode

from playwright.sync_api import Page, sync_playwright

from benchmarks.lab import DRAWN, EDITS, IDLE, ROUNDS, texts_for, timed
from minirc.lab.bench import Model
from website.__main__ import listen
from website.in_browser.lab import packaged_bench


def time_lab(tab: Page, address: str, model: Model) -> str:
    """A row of the table."""
    tab.goto(f"{address}#{urlencode({'model': model.name, **texts_for(model)})}")
    timed(tab, "", f"$('.tile') && {DRAWN}")
    start, edits = tab.evaluate("performance.now()") / 1000, []
    for number, button in enumerate(EDITS * ROUNDS):
        timed(tab, f"$$('.tile')[{number * 7} % $$('.tile').length].click()", IDLE)
        listed = f"$$('#edits li').length > {number}"
        edits.append(timed(tab, f"$('{button}').click()", f"{listed} && {DRAWN}"))
    return f"| {model.name} | {start:.1f} s | {median(edits):.0f} ms | {max(edits):.0f} ms |"


def main() -> None:
    with listen(0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        print("| Model | First view | An edit, median | Slowest |\n| --- | ---: | ---: | ---: |")
        for model in packaged_bench().models.values():
            with browser.new_page(viewport={"width": 1280, "height": 720}) as tab:
                print(time_lab(tab, f"http://127.0.0.1:{server.server_port}/lab/", model))
        server.shutdown()


if __name__ == "__main__":
    main()
