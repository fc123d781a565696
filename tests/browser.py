"""Headless Chromium, which can reach nothing but loopback."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

NAME = "<img src=x onerror=alert(1)>\"'&amp;#%20[1]"
LABEL = "</script><script>alert(2)</script><!--"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
OWN = "file:", "data:", "http://127.0.0.1:"


@contextmanager
def tabs():
    """Yields a way to open one. It fails on a dialog, a script's error, or a foreign request."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)

        def opened(address, **options):
            page = browser.new_page(**options)
            for event in ("dialog", "pageerror"):
                page.on(event, lambda fault: faults.append(fault))
            page.on("request", lambda r: r.url.startswith(OWN) or faults.append(r))
            page.goto(address if isinstance(address, str) else address.as_uri())
            return page

        yield opened
    assert faults == []
