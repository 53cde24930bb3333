"""A student's work outlasts a browser that is killed, as by an empty battery."""

import time
from contextlib import suppress

import psutil
import pytest

from tests.support import browsers
from tests.support.site import serving

pytestmark = pytest.mark.site


@pytest.mark.parametrize("name", ["chromium", "firefox"])
def test_work_survives_the_end_of_the_browser(name, tmp_path):
    def editor(new_tab):
        tab = new_tab().open(f"{server.site}exercises.html#derive_sigmoid")
        tab.until("$('.cm-editor')")
        return tab

    with serving() as server:
        with getattr(browsers, name)(profile=tmp_path) as new_tab:
            editor(new_tab).paste(".exercise", "mine")
            time.sleep(1)
            ours = psutil.Process().children(recursive=True)
            browser = next(p for p in ours if str(tmp_path) in " ".join(p.cmdline()))
            for process in [browser, *browser.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        with getattr(browsers, name)(profile=tmp_path) as new_tab:
            assert editor(new_tab).text(".cm-content") == "mine"
