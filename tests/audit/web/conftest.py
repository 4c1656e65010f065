import pytest

from tests.support.browser import chromium, serving


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def app():
    with serving() as access:
        yield access


@pytest.fixture
def page(browser):
    """It must end with no script error, and having asked only this machine for anything."""
    with browser.new_context() as context:
        page, errors, asked = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        yield page
    assert errors == []
    assert [url for url in asked if not url.startswith(("http://127.0.0.1:", "file:"))] == []
