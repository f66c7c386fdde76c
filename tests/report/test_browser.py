import shutil

import pytest

AWKWARD = ["<script>alert(1)</script>", "$x$", "研究开发", "{{ 7 * 7 }}", "&amp;", "long" * 5000 + "!"]
OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
           "--disable-component-update", "--disable-sync"]  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.mark.parametrize("n_classes", [6, 42])
def test_the_page_is_quiet_fits_and_shows_labels_as_text(browser, make_network, report_on, n_classes):
    path, _ = report_on(make_network([*AWKWARD, *(f"class {k}" for k in range(n_classes - 6))], 600))
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.goto(path.as_uri())
    text = page.inner_text("body")
    assert all(label in text for label in [*AWKWARD[:5], "long!", "<img src=x>", '"><i>', "From the reader: <u>"])
    assert page.locator("script, img, u").count() == 0
    assert page.locator("#drawings svg").count() == 4
    for media, width in (("screen", 1200), ("screen", 800), ("screen", 360), ("print", 680)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, (media, width)
    assert (requests, complaints) == ([path.as_uri()], [])
