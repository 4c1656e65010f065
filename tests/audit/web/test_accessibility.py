"""The main pages on both stores, on a phone and on a laptop."""

import pytest

from tests.audit import runs
from tests.support.browser import serving, visit
from tests.support.driver import MODES
from tests.support.hosts.world import require
from tests.support.project import Project, cli
from tests.support.tools import TOOLS

pytestmark = pytest.mark.service
AXE = TOOLS / "axe/node_modules/axe-core/axe.min.js"
_WATCH_FOCUS = """() => {
  const controls = document.querySelectorAll("a, button, input, select, textarea, summary");
  window.unreached = new Set([...controls].filter((control) => control.checkVisibility()));
  addEventListener("focusin", ({ target }) => {
    if (target.type === "date" || getComputedStyle(target).outlineStyle !== "none")
      unreached.delete(target);
  });
}"""


def unreached_by_keyboard(page):
    """The visible controls that pressing Tab does not come to, or does not outline."""
    page.evaluate(_WATCH_FOCUS)
    for _ in range(page.evaluate("unreached.size") + 10):  # a date takes several
        page.keyboard.press("Tab")
    return page.evaluate("[...unreached].map((control) => control.outerHTML)")


def branching(root):
    steps = {f"branch-number-{n}": {"mode": "build", "needs": "first"} for n in range(5)}
    with Project(root) as project:
        project.define(MODES, {"wide": {"steps": {"first": {"mode": "build"}, **steps}}})
        return project.start("wide", "Branch out")


@pytest.mark.parametrize("store", ["journal", "PostgreSQL"])
def test_every_page_fits_and_has_no_serious_finding(quick, page, store, request, tmp_path):
    require(AXE.exists(), "Needs .ci/install-axe")
    run = runs.finished(quick)
    quick.commit()
    waiting = runs.waiting(quick)
    wide = branching(tmp_path / "wide")
    url = request.getfixturevalue("team") if store == "PostgreSQL" else None
    assert not url or cli("sync", "--to", url).code == 0
    paths = ["", f"runs/{run}", f"runs/{run}/change", f"runs/{waiting}", f"runs/{wide}"]
    paths += ["?commit=HEAD", "?path=calc.py", "approvals", "figures", "branch"]
    found = []
    with serving(url) as app:
        for path in paths:
            visit(page, app, path)
            page.evaluate(AXE.read_text())
            for width, scheme in ((390, "dark"), (1280, "light")):
                page.set_viewport_size({"width": width, "height": 800})
                page.emulate_media(color_scheme=scheme)
                assert page.evaluate("document.documentElement.scrollWidth") == width, path
                found += [
                    (path, width, rule["id"], rule["nodes"][0]["html"])
                    for rule in page.evaluate("axe.run()")["violations"]
                    if rule["impact"] in ("serious", "critical")
                ]
            assert unreached_by_keyboard(page) == [], path
            if wide in path:
                page.set_viewport_size({"width": 390, "height": 800})
                assert page.locator(".node text").first.bounding_box()["height"] > 10
            if "=" in path:
                assert page.locator(f'main a[href*="{run}"]').count(), path
    assert found == []
