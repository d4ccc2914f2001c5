import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from lsm_cloud.classing.zones import ZONE_NAMES
from tests.service.programs import missing


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or missing("chromium is not installed")
    no_names = ["--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=no_names)
        yield browser.new_context(offline=True).new_page()
        browser.close()


def test_offline_the_map_switches_layers_zooms_answers_clicks_and_prints(page, full):
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path(full.report).as_uri())
    legend, picture = page.locator("#map .legend"), page.locator("#map img.picture")
    expect(page.locator("h1")).to_contain_text("</script><b>full</b>")

    seen = set()
    for title in ("Score", "Uncertainty", "Applicability", "Velocity", "Susceptibility zone"):
        page.get_by_role("radio", name=re.compile(rf"^\s*{title}")).check()
        expect(legend).to_contain_text(title)
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        seen.add(picture.get_attribute("src"))
    assert len(seen) == 5
    for title, shapes in {"Landslides": ".dots path", "Candidates": ".outlines path"}.items():
        expect(page.locator(f"#map {shapes}").first).to_be_attached()
        page.get_by_role("checkbox", name=title).uncheck()
        expect(page.locator(f"#map {shapes}")).to_have_count(0)

    # The study is 4 km wide, so the scale bar and the picture must agree on a metre.
    box, bar = picture.bounding_box(), page.locator(".leaflet-control-scale-line")
    length, unit = bar.inner_text().split()
    metres = float(length) * {"m": 1, "km": 1000}[unit]
    assert bar.bounding_box()["width"] / metres == pytest.approx(box["width"] / 4000, rel=0.02)
    for row, col in ((40, 30), (70, 100)):
        at = (
            box["x"] + box["width"] * (col + 0.5) / 160,
            box["y"] + box["height"] * (row + 0.5) / 160,
        )
        page.mouse.click(*at)
        zone = ZONE_NAMES[int(full.maps["zone"][row, col])]
        popup = page.locator(".leaflet-popup-content")
        expect(popup.get_by_text(f"Susceptibility zone: {zone}", exact=True)).to_be_visible()
        page.get_by_role("button", name="Close popup").click()
        expect(popup).to_have_count(0)
        page.wait_for_function("() => !document.querySelector('.leaflet-pan-anim')")
        box = picture.bounding_box()

    page.get_by_role("button", name="Zoom in").click()
    page.wait_for_function(
        "w => Math.abs(document.querySelector('img.picture').width - w) < 3", arg=2 * box["width"]
    )

    page.emulate_media(media="print")
    expect(page.locator("#still > svg")).to_be_visible()
    expect(page.locator("#map")).to_be_hidden()
    assert not problems
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
