"""Chromium, watched for errors and for requests that leave the page."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--no-pings", "--no-proxy-server"]


@contextmanager
def browser_page(*own, width=1280):
    """Yield a page and the list of its troubles. Requests are allowed only to addresses in `own`."""
    chromium = shutil.which("chromium") or pytest.fail("These tests need chromium on the PATH.")
    troubles = []

    def guard(route):
        if route.request.url.startswith(("file:", "data:", "blob:", *own)):
            route.continue_()
        else:
            troubles.append(f"request: {route.request.url}")
            route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": width, "height": 900})
        page.route("**/*", guard)
        page.on("console", lambda said: said.type == "error" and troubles.append(f"console: {said.text}"))
        page.on("pageerror", lambda error: troubles.append(f"error: {error}"))
        page.on("dialog", lambda dialog: (troubles.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        yield page, troubles
        browser.close()
