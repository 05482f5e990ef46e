import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, channel=None if program else "chrome")


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        tab, errors = context.new_page(), []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("console", lambda said: "Content Security Policy" in said.text and errors.append(said.text))
        yield tab
    assert not errors
