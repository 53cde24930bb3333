"""Chromium and Firefox behind one small interface, so that each test of a page runs in both.

Playwright drives Chromium. It cannot drive a stock Firefox, so we speak WebDriver BiDi to that.
Neither browser can resolve a name, and both open only what a test has made.
"""

import base64
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

FIREFOX_SETTINGS = {
    "layout.css.prefers-color-scheme.content-override": 0,  # dark, where Chromium is light
    "widget.gtk.overlay-scrollbars.enabled": False,  # scrollbars take room, as on Windows
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "app.normandy.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.region.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "browser.download.always_ask_before_handling_new_types": False,
    "browser.download.viewableInternally.enabledTypes": "",
}
KEYS = {"Tab": 4, "Enter": 7, "Space": 13, "PageUp": 14, "PageDown": 15, "End": 16, "Home": 17}
KEYS |= {"ArrowLeft": 18, "ArrowUp": 19, "ArrowRight": 20, "ArrowDown": 21, "Backspace": 3}
KEYS |= {"Escape": 12, "Shift": 8, "Control": 9}
FINDERS = (
    "const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];"
)


class Tab:
    """A selector may come with the number of the match that is meant."""

    def js(self, expression):
        """The value of an expression, which may use $ and $$ and await."""
        code = f"(async () => {{ {FINDERS} return JSON.stringify([{expression}]); }})()"
        return json.loads(self._evaluate(code))[0]

    def each(self, selector, expression):
        """The expression for each match `e`."""
        return self.js(f"$$({json.dumps(selector)}).map((e) => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def text(self, selector):
        return self.texts(selector)[0]

    def box(self, selector, nth=0):
        return self.js(f"$$({json.dumps(selector)})[{nth}].getBoundingClientRect()")

    def visible(self, selector):
        return any(self.each(selector, "e.checkVisibility()"))

    def until(self, expression, seconds=30):
        deadline = time.monotonic() + seconds
        while not self.js(f"Boolean({expression})"):
            assert not self.errors
            assert time.monotonic() < deadline, f"waited in vain for {expression}"
            time.sleep(0.03)

    def settle(self):
        """Wait until nothing on the page is busy, and a frame has been drawn."""
        self.until("!$('[aria-busy=true]')")
        self.js("await new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)))")
        return self

    def hover(self, selector, nth=0):
        self.js(f"$$({json.dumps(selector)})[{nth}].scrollIntoView({{block: 'center'}})")
        box = self.box(selector, nth)
        self.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def click(self, selector, nth=0):
        self.hover(selector, nth)
        self.tap()

    def focus(self, selector):
        self.js(f"$({json.dumps(selector)}).focus()")

    def enter(self, selector, value):
        """As if pasted into a field, or picked from a list."""
        self.js(
            f"[Object.assign($({json.dumps(selector)}), {{value: {json.dumps(value)}}})].map((e) =>"
            "['input', 'change'].map((kind) => e.dispatchEvent(new Event(kind))))"
        )

    def paste(self, editor, text):
        """In the place of all that a CodeMirror editor holds."""
        self.focus(f"{editor} .cm-content")
        self.press("Control+a")
        clipboard = f"{{getData: (kind) => kind === 'text/plain' ? {json.dumps(text)} : ''}}"
        event = (
            f"Object.assign(new Event('paste', {{bubbles: true}}), {{clipboardData: {clipboard}}})"
        )
        self.js(f"document.activeElement.dispatchEvent({event})")

    def back(self):
        """To an earlier state of the same page."""
        self.js("await new Promise((go) => { onpopstate = () => setTimeout(go); history.back() })")


class ChromiumTab(Tab):
    theme = "light"

    def __init__(self, browser, density=1, beside=None):
        """A tab `beside` another shares its storage."""
        self.context = (
            beside.context if beside else browser.new_context(device_scale_factor=density)
        )
        self.page, self.errors = self.context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self._evaluate, self.reload = self.page.evaluate, self.page.reload
        self.close = self.page.close if beside else self.context.close
        self.activate, self.before_scripts = self.page.bring_to_front, self.page.add_init_script
        self.move, self.leave_back = self.page.mouse.move, self.page.go_back

    def open(self, url):
        self.page.goto("about:blank")
        self.page.goto(url)
        return self

    def follow(self, url):
        self.page.goto(url)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def tap(self):
        self.page.mouse.down()
        self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def upload(self, selector, path):
        self.page.set_input_files(selector, path)

    def download(self, selector, nth=0):
        with self.page.expect_download(timeout=120_000) as started:
            self.click(selector, nth)
        self.downloaded = started.value.suggested_filename
        return Path(started.value.path()).read_bytes()

    def screenshot(self, path):
        self.page.screenshot(path=path)


class FirefoxTab(Tab):
    theme = "dark"

    def __init__(self, firefox, density=1, beside=None):
        """All tabs share their storage."""
        self.firefox, self.density = firefox, density
        self.context = firefox.send("browsingContext.create", type="tab")["context"]
        self.errors = firefox.errors
        self.errors.clear()

    def _send(self, method, **parameters):
        return self.firefox.send(method, context=self.context, **parameters)

    def _evaluate(self, code):
        target = {"context": self.context}
        done = self.firefox.send(
            "script.evaluate", expression=code, target=target, awaitPromise=True
        )
        assert done["type"] == "success", done["exceptionDetails"]["text"]
        return done["result"]["value"]

    def _act(self, kind, *actions):
        self._send("input.performActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def open(self, url):
        self.follow("about:blank")
        self.follow(url)
        return self

    def follow(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete")

    def reload(self):
        self._send("browsingContext.reload", wait="complete")

    def leave_back(self):
        self._send("browsingContext.traverseHistory", delta=-1)

    def close(self):
        self._send("browsingContext.close")

    def activate(self):
        self._send("browsingContext.activate")

    def before_scripts(self, code):
        function = f"() => {{ {code} }}"
        self.firefox.send(
            "script.addPreloadScript", functionDeclaration=function, contexts=[self.context]
        )

    def resize(self, width, height):
        viewport = {"width": width, "height": height}
        self._send("browsingContext.setViewport", viewport=viewport, devicePixelRatio=self.density)

    def move(self, x, y):
        self._act("pointer", {"type": "pointerMove", "x": x, "y": y})

    def tap(self):
        self._act(
            "pointer", *({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        )

    def press(self, *keys):
        for key in keys:
            held = re.split(r"(?<=.)\+", key)  # as in "Control+Enter"
            values = [chr(0xE000 + KEYS[name]) if name in KEYS else name for name in held]
            downs = [{"type": "keyDown", "value": value} for value in values]
            self._act("key", *downs, *(down | {"type": "keyUp"} for down in reversed(downs)))

    def upload(self, selector, path):
        locator = {"type": "css", "value": selector}
        [node] = self._send("browsingContext.locateNodes", locator=locator)["nodes"]
        self._send("input.setFiles", element={"sharedId": node["sharedId"]}, files=[str(path)])

    def download(self, selector, nth=0):
        self.click(selector, nth)
        for _ in range(2400):
            time.sleep(0.05)
            files = list(self.firefox.downloads.iterdir())
            if len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size:
                content, self.downloaded = files[0].read_bytes(), files[0].name
                files[0].unlink()
                self.activate()
                return content
        raise AssertionError("nothing was downloaded")

    def screenshot(self, path):
        picture = self._send("browsingContext.captureScreenshot")["data"]
        Path(path).write_bytes(base64.b64decode(picture))


class Firefox:
    def __init__(self, connection, downloads):
        self.connection, self.downloads, self.errors, self.count = connection, downloads, [], 0
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method, **parameters):
        self.count += 1
        self.connection.send(json.dumps({"id": self.count, "method": method, "params": parameters}))
        while (reply := json.loads(self.connection.recv(60))).get("id") != self.count:
            if reply.get("params", {}).get("type") == "javascript":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def chromium(profile=None):
    """Gives a function that opens a tab. The browser keeps its storage in a `profile` folder."""
    api, program = pytest.importorskip("playwright.sync_api"), shutil.which("chromium")
    if program is None:
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        with_profile = partial(playwright.chromium.launch_persistent_context, profile)
        browser = (with_profile if profile else playwright.chromium.launch)(
            executable_path=program,
            chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
            ignore_default_args=["--hide-scrollbars"],
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        shared = SimpleNamespace(context=browser) if profile else None
        yield partial(ChromiumTab, browser, beside=shared)
        with suppress(api.Error):  # a test may have killed it
            browser.close()


@contextmanager
def firefox(profile=None):
    client = pytest.importorskip("websockets.sync.client")
    if (program := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        pytest.skip("firefox is not on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        profile = profile or temporary
        downloads, log = Path(temporary, "downloads"), Path(temporary, "log")
        downloads.mkdir()
        settings = FIREFOX_SETTINGS | {"browser.download.dir": str(downloads)}
        lines = [f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in settings.items()]
        Path(profile, "user.js").write_text("\n".join(lines), encoding="utf-8")
        command = [program, "--headless", "--no-remote", "--remote-debugging-port=0"]
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*command, "--profile", profile], stdout=output, stderr=output
            )
        try:
            deadline = time.monotonic() + 60
            while not (
                found := re.search(r"BiDi listening on (ws://\S+)\s", log.read_text("utf-8"))
            ):
                assert time.monotonic() < deadline, log.read_text("utf-8")
                time.sleep(0.1)
            with client.connect(f"{found[1]}/session", max_size=None, proxy=None) as connection:
                browser = Firefox(connection, downloads)
                yield partial(FirefoxTab, browser)
        finally:
            process.terminate()
            process.wait()
