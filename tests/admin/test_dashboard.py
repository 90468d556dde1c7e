"""The page in headless Chromium. MIDDLEOUT_SCREENSHOTS may name a folder for screenshots."""

import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.chats import encode, exchanges, request, user
from tests.support.envoy import Envoy
from tests.support.programs import require

MARKUP = '<img src=x onerror="window.hacked=1"><script>window.hacked=1</script><b>bold</b>'
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(params=[(1280, 720), (390, 844)], ids=["desktop", "phone"])
def page(request, browser, service):
    width, height = request.param
    page, problems = browser.new_page(viewport={"width": width, "height": height}), []
    page.on("pageerror", problems.append)
    page.on(
        "request", lambda asked: asked.url.startswith(service.url) or problems.append(asked.url)
    )
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()
    assert problems == []


def photograph(page, name, **options):
    if folder := os.environ.get("MIDDLEOUT_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{page.viewport_size['width']}.png"), **options)


def test_two_profiles_side_by_side_with_markup_in_the_text(page, service):
    page.goto(f"{service.url}/#token=read-token")
    plain, agent = (page.locator(".side").nth(n) for n in (0, 1))
    expect(agent.locator(".verdict")).to_contain_text("lite saved")
    expect(plain.locator(".verdict")).to_contain_text("unfittable")
    assert "token" not in page.url
    photograph(page, "sample")
    agent.locator("details.shrunk summary").first.click()
    expect(agent.locator("details[open] pre")).to_have_count(2)

    page.locator("#request").fill(json.dumps(request([*exchanges(20), user(MARKUP)])))
    expect(plain.locator(".verdict")).to_contain_text("Fitted within 1,000 tokens")
    plain.locator("summary").last.click()
    expect(plain.locator("pre")).to_have_text(MARKUP)
    assert (
        plain.locator(".bar").first.locator(".dropped").count()
        == plain.locator("details.dropped").count()
        > 0
    )
    assert (page.evaluate("window.hacked"), page.locator("main img, main b").count()) == (None, 0)
    photograph(page, "markup", full_page=True)

    page.locator("#request").fill(MARKUP)
    expect(plain.locator(".verdict")).to_contain_text("invalid_json")
    page.get_by_text("Save exclusions").click()
    expect(page.locator("#edit-result")).to_contain_text("write scope")


def test_signing_in_live_figures_and_editing(page, service, tmp_path, backend):
    page.goto(service.url)
    for token in "wrong", "full-token":
        page.locator("#token").fill(token)
        page.get_by_text("Open").click()
        expect(page.locator("#sign-in-error")).to_have_text("That token was refused.")
    expect(page.locator("#models")).to_contain_text("1,000")
    with Envoy(tmp_path, service.grpc, backend.port) as envoy:
        envoy.post(encode(exchanges(20)))
    expect(page.locator("#outcomes")).to_contain_text("fitted")

    page.locator("#profile-choice").select_option("agent")
    page.locator("#profile-definition").fill('{"base": "agent", "engines": ["lyte"]}')
    page.get_by_text("Save profile").click()
    expect(page.locator("#edit-result")).to_contain_text("no engine 'lyte'")
    page.locator("#profile-definition").fill('{"base": "agent", "engines": ["rtk"]}')
    page.get_by_text("Save profile").click()
    expect(page.locator("#edit-result")).to_have_text("Saved as revision 1.")
    page.locator("#exclusions").fill(f"{MARKUP}\n gpt-* \n")
    page.get_by_text("Save exclusions").click()
    expect(page.locator("#edit-result")).to_have_text("Saved as revision 2.")
    profiles = service.read("profiles")
    assert profiles["exclusions"] == [MARKUP, "gpt-*"]
    assert profiles["profiles"]["my-agent"]["resolved"]["engines"] == ["rtk"]
    assert page.locator("main img").count() == 0
    photograph(page, "edited", full_page=True)
