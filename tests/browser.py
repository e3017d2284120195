"""Open a report in headless Chromium, inside a frame as QIIME 2 View does."""

import html
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from tests.support import peer

# The frame may run scripts, so that one smuggled into a page would show.
FRAME = """<!DOCTYPE html><meta charset="utf-8"><pre></pre>
<iframe src="URL" width="900" height="600" onload="inspect(this.contentDocument)"></iframe>
<script>
function inspect(page) {
  const all = (selector) => [...page.querySelectorAll(selector)];
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText,
    scripts: all("script").length,
    broken: all("img").filter((image) => !image.naturalWidth).map((image) => image.src),
    targets: all("[src], [href]").map(
      (element) => element.getAttribute("src") ?? element.getAttribute("href")
    ),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
}
</script>"""
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


def assert_page_works(folder):
    """Check that a page needs only its folder and fits the frame; return its text."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        frame = Path(scratch) / "frame.html"
        frame.write_text(FRAME.replace("URL", (folder / "index.html").as_uri()))
        command = [peer("chromium"), *FLAGS, f"--user-data-dir={scratch}/profile"]
        done = subprocess.run(
            [*command, "--dump-dom", frame.as_uri()],
            capture_output=True,
            text=True,
            check=True,
        )
    page = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout, re.S)[1]))
    assert (page["scripts"], page["broken"], page["overflow"]) == (0, [], 0)
    files = [target for target in page["targets"] if not target.startswith("#")]
    assert files
    assert all((folder / target).is_file() for target in files), files
    return page["text"]
