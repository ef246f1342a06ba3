"""The pages in a real Chromium: they fit a phone, fetch nothing, and open what is folded."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import deadreckon as dr
from deadreckon.workflows._demo import digits, payments

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")]
PHONE, DESKTOP = 390, 1200


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    _, reference, target, labelled = digits(0).values()
    fraud = payments(0)
    log = fraud["fraud-target"].replace(times=np.datetime64("2025-01-01") + np.arange(8000) // 90)
    numbers = dr.Outputs(predictions=reference.logits[:, 0], labels=reference.logits[:, 1])
    results = {
        "digits": dr.audit(reference, target),
        "fraud": dr.audit(fraud["fraud-reference"], fraud["fraud-target"]),
        "regression": dr.audit(numbers, dr.Outputs(predictions=target.logits[:, 0])),
        "monitor": dr.monitor(fraud["fraud-reference"], log, every="month"),
        "diff": dr.diff(labelled, labelled.replace(logits=labelled.logits - 6 * np.eye(10)[3])),
    }
    for name, result in results.items():
        result.save(folder / name)
    return {name: (folder / name / "report.html").as_uri() for name in results}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_every_page_fits_the_window_and_fetches_nothing(reports, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    for name, address in reports.items():
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)"), name
    assert [address for address in fetched if not address.startswith("data:")] == list(reports.values())


@pytest.mark.parametrize("name", ["fraud", "monitor"])
def test_folded_parts_open_by_mouse_and_close_by_keyboard(reports, browser, name):
    page = browser.new_page()
    page.goto(reports[name])
    folded = page.query_selector_all("details:not([open])")
    assert len(folded) >= 2
    for part in folded:
        summary, inside = part.query_selector("summary"), part.query_selector("summary + *")
        assert not inside.is_visible()
        summary.click()
        assert inside.is_visible()
        summary.press("Enter")
        assert not inside.is_visible()
