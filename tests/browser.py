"""Open a report in headless Chromium as QIIME 2 View does.

There the page lies in a frame, and a service worker gives it its files: the server has
none at their addresses. One browser, driven by its DevTools protocol, serves all tests.
"""

import atexit
import json
import os
import select
import subprocess
import tempfile
import threading
import time
from functools import cache
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support import peer

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"),
    *("--remote-debugging-pipe", "--window-size=1000,900"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
PATIENCE = 120  # seconds, on a machine that is busy with other tests
VIEWER = """<!DOCTYPE html><meta charset="utf-8"><body style="margin: 0">
<iframe width="900" height="600" style="border: 0"></iframe>"""
WORKER = """
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => {
  const path = new URL(event.request.url).pathname;
  if (!path.startsWith("/_/")) return;
  const file = fetch(path.replace("/_/", "/reports/")).then((found) => found.blob());
  event.respondWith(file.then((blob) => new Response(blob)));
});"""
START = """new Promise((controlled) => {
  navigator.serviceWorker.oncontrollerchange = () => controlled();
  navigator.serviceWorker.register("/worker.js");
})"""
OPEN = """new Promise((loaded) => {
  const frame = document.querySelector("iframe");
  frame.onload = () => {
    window.page = frame.contentDocument;
    window.all = (selector) => [...page.querySelectorAll(selector)];
    loaded();
  };
  frame.src = "URL";
})"""
INSPECT = """({
  text: page.body.innerText,
  scripts: all("script").map((script) => script.id),
  broken: all("img").filter((image) => !image.naturalWidth).map((image) => image.src),
  targets: all("[src], [href]").map((x) => x.getAttribute("src") ?? x.getAttribute("href")),
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  lifeless: all(".count:empty, .chart title").length,
  cut: all(".chart text").filter((text) => {
    const [own, chart] = [text, text.ownerSVGElement].map((x) => x.getBoundingClientRect());
    return own.width && (own.left < chart.left - 1 || own.right > chart.right + 1
      || own.top < chart.top - 1 || own.bottom > chart.bottom + 1);
  }).map((text) => text.textContent),
})"""


class Browser:
    def __init__(self):
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._root = root = Path(self._scratch.name)
        (root / "reports").mkdir()
        (root / "index.html").write_text(VIEWER)
        (root / "worker.js").write_text(WORKER)

        class Handler(SimpleHTTPRequestHandler):
            def __init__(self, *arguments):
                super().__init__(*arguments, directory=root)

            def log_message(self, *_):
                pass

        command = [peer("chromium"), *FLAGS, f"--user-data-dir={root}/profile"]
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        # Chromium reads the protocol from descriptor 3, and writes it to 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._unread, self._events, self._count, self._tab = b"", [], 0, {}
        self._call(
            "Browser.setDownloadBehavior",
            behavior="allowAndName",
            downloadPath=str(root / "downloads"),
            eventsEnabled=True,
        )
        tab = self._call("Target.createTarget", url="about:blank")
        self._tab = self._call("Target.attachToTarget", **tab, flatten=True)
        self._call("Page.enable")
        self._call("Page.navigate", url=f"http://127.0.0.1:{self._server.server_port}/")
        self._event("Page.loadEventFired")
        self.run(START)

    def close(self):
        self._process.stdin.close()
        self._process.wait(PATIENCE)
        self._process.stdout.close()
        self._server.shutdown()
        self._server.server_close()
        self._scratch.cleanup()

    def open(self, folder):
        """Afterwards a script has the report as ``page``, and ``all(selector)``."""
        (self._root / "reports" / (name := str(self._count))).symlink_to(folder.resolve())
        self.run(OPEN.replace("URL", f"/_/{name}/index.html"))

    def run(self, script):
        """Return a script's value; it may do what a user's click may."""
        options = dict.fromkeys(["awaitPromise", "returnByValue", "userGesture"], True)
        done = self._call("Runtime.evaluate", expression=script, **options)
        assert "exceptionDetails" not in done, done["result"]
        return done["result"].get("value")

    def point_at(self, selector):
        self._call("Page.bringToFront")
        found = f"all({json.dumps(selector)})[0]"
        self.run(f"{found}.scrollIntoView({{block: 'center'}})")
        box = self.run(f"{found}.getBoundingClientRect().toJSON()")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        # The event goes astray if it comes before the frame is drawn where it now lies.
        self.run(
            "new Promise((x) => requestAnimationFrame(() => requestAnimationFrame(x)))"
        )
        self._call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def download(self, selector):
        """Click; return the saved file's name and bytes, or None if it was cancelled."""
        self._events.clear()
        self.run(f"all({json.dumps(selector)})[0].click()")
        begun = self._event("Browser.downloadWillBegin")
        while (state := self._event("Browser.downloadProgress")["state"]) == "inProgress":
            pass
        path = self._root / "downloads" / begun["guid"]
        return (
            (begun["suggestedFilename"], path.read_bytes())
            if state == "completed"
            else None
        )

    def _call(self, method, **parameters):
        self._count += 1
        message = {"id": self._count, "method": method, "params": parameters, **self._tab}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while "id" not in (reply := self._receive()):
            self._events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def _event(self, method):
        while True:
            event = self._events.pop(0) if self._events else self._receive()
            if event["method"] == method:
                return event["params"]

    def _receive(self):
        pipe, deadline = self._process.stdout, time.monotonic() + PATIENCE
        while b"\0" not in self._unread:
            ready = select.select([pipe], [], [], max(deadline - time.monotonic(), 0))[0]
            chunk = pipe.read(1 << 20) if ready else b""
            assert chunk, "Chromium gave no answer"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@cache
def _browser():
    browser = Browser()
    atexit.register(browser.close)
    return browser


def opened(folder):
    _browser().open(folder)
    return _browser()


def assert_page_works(folder):
    """Check that a page needs only its folder and fits the frame; return its text."""
    page = opened(folder).run(INSPECT)
    text, targets = page.pop("text"), page.pop("targets")
    assert page == {
        "scripts": ["page"],
        "broken": [],
        "overflow": 0,
        "lifeless": 0,
        "cut": [],
    }
    files = [target for target in targets if not target.startswith("#")]
    assert files
    assert all((folder / target).is_file() for target in files), files
    return text
