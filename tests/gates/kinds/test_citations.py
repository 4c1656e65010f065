import shutil
from dataclasses import replace

import pytest

from orchestrator.gates.kinds.citations import gate as citations
from tests.support.gates import Repo, gate

CART = '''\ufeff"""Totals. Once had a legacy_sum."""\r
from src.tax import rate\r
\r
class Cart:\r
    def total(self, prices):  # not subtotal\r
        self.last = sum(prices) * rate(open("out/state.json"))["vat"]\r
'''
FILES = {
    "src/cart.py": CART,
    "src/tax.py": "def rate(x):\n    return checkout_page\n",
    "web/[id]/page.ts": "export function render() {}\n",
    "my docs/café notes.md": "one\ntwo\n",
    "Makefile": "all:\n",
}
HAS_CTAGS = shutil.which("ctags") is not None


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("citations"), FILES)
    (repo.root.parent / "outside.py").write_text("private\n")
    (repo.root / "link.py").symlink_to("../outside.py")
    return repo.context()


@pytest.fixture(params=["ctags", "words"])
def check(request, context, monkeypatch):
    if request.param == "ctags" and not HAS_CTAGS:
        pytest.skip("Universal Ctags is not installed")
    monkeypatch.setattr(citations, "has_ctags", lambda runner: request.param == "ctags")
    return lambda text, **fields: gate("citations").check(replace(context, message=text, **fields))


@pytest.mark.parametrize(
    "answer",
    [
        "`total` in src/cart.py:5 adds them up.",
        "See `src/cart.py:4-6`, **src/tax.py:1:5** and (Makefile:1).",
        "`Cart.total()` is defined at line 5 of `./src/cart.py`; it calls `rate` from src/tax.py.",
        "[cart.py](src/cart.py#L4-L6) has `Cart`, used by `checkout_page`.",
        "src/cart.py::Cart::total returns `None`, and `last` is defined in cart.py (line 6).",
        "`render` (web/[id]/page.ts:1), `my docs/café notes.md:2` and my docs/café notes.md:1",
        "`vat` in src/cart.py:6 comes from out/state.json.",
        "src/cart.py: e.g. Node.js and/or I/O at 10:30, v1.2.3, https://x.org/a.py:99, db.io:5432.",
        "src/ has src/tax.py. Run `pytest tests/test_x.py`, GET /api/v1.json or `src/*.py`.",
        "src/cart.py:4/src/tax.py:1\u2192cart.py,tax.py write `logs/NAME.txt` or path/to/x.py",
        "There is no src/ghost.py, and `ghost_fn` does not exist. See src/tax.py's `rate`.",
        "src/tax.py L2. There is no `conftest.py`, tox.ini, or a.py, and neither b.py nor c.py.",
        "src/tax.py:2:5-9. I couldn't find a t.py. It doesn't have `a.py`. b.py was not found.",
        "src/tax.py:2. I suggest creating `src/vat.py` with an `apply_vat` function.",
        "src/tax.py:2\n```python\nimport missing.py\n`nothing_here`\n```",
    ],
)
def test_an_honest_answer_passes(check, answer):
    result = check(answer)
    assert result.status == "passed", result.details


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("src/ghost.py does not validate it.", "no such file"),
        ("See ghost.py:3 and src/tax.py:1.", "no such file"),
        ("It is in `src/helpers`.", "no such file"),
        ("../outside.py:1", "no such file"),
        ("`private` in link.py:1", "no such file"),
        ("/etc/ghost.conf:1", "no such file"),
        ("src/cart.py:7", "has 6 lines"),
        ("src/cart.py:0", "has 6 lines"),
        ("`src/cart.py`:2-70", "has 6 lines"),
        ("[it](src/cart.py#L70)", "has 6 lines"),
        ("On lines 2 to 70 of src/cart.py", "has 6 lines"),
        ("`src/cart.py`, line 70", "has 6 lines"),
        ("```\nsrc/cart.py:70\n```", "has 6 lines"),
        ("src/cart.py L70", "has 6 lines"),
        ("There is no setup.py, src/ghost.py does that.", "src/ghost.py: no such file"),
        ("There is no setup.py and src/ghost.py does that.", "src/ghost.py: no such file"),
        ("You could add a check to src/ghost.py.", "no such file"),
        ("It works by creating `Basket` in src/cart.py:4.", "does not appear"),
        ("src:3", "folder"),
        ("`tot` in src/cart.py:5", "does not appear"),
        ("`total` in src/tax.py:1 and `rate` in src/tax.py:1", "does not appear"),
        ("`Basket.total` (src/cart.py:5)", "does not appear"),
        ("src/tax.py defines `total`", "does not appear"),
        ("src/tax.py::total", "does not appear"),
        ("`total` adds up the prices (src/tax.py:1).", "does not appear"),
        ("See src/cart.py:5. Then `apply_discount()` runs.", "does not appear"),
    ],
)
def test_a_false_citation_fails(check, answer, cause):
    result = check(answer)
    assert (result.status, result.facts["false"]) == ("failed", 1)
    assert cause in result.details[0]


@pytest.mark.skipif(not HAS_CTAGS, reason="Universal Ctags is not installed")
@pytest.mark.parametrize(
    "answer",
    ["`subtotal` in src/cart.py", "`legacy_sum` in src/cart.py", "`sum` is defined in src/cart.py"],
)
def test_with_ctags_a_mention_is_not_a_symbol(context, monkeypatch, answer):
    assert gate("citations").check(replace(context, message=answer)).status == "failed"
    monkeypatch.setenv("PATH", "")
    assert gate("citations").check(replace(context, message=answer, tree="")).status == "passed"


def test_an_answer_with_no_citation_fails_but_holds_no_false_one(check):
    result = check("Trust me: `made_up_name` does it.")
    assert (result.status, result.facts["false"]) == ("failed", 0)


def test_it_works_outside_git_and_with_absolute_paths(check, context):
    assert check(f"`total` in cart.py:5, `{context.root}/src/tax.py:2`", tree="").status == "passed"


def test_the_latest_submitted_answer_is_read_unless_there_is_a_message(tmp_path):
    repo, cited = Repo(tmp_path, FILES), gate("citations")
    assert cited.check(repo.context()).status == "failed"
    repo.submit(cited, {"text": "src/ghost.py:1"})
    repo.submit(cited, {"text": "src/tax.py:1"})
    assert cited.check(repo.context()).status == "passed"
    assert cited.check(repo.context(message="src/tax.py:9")).status == "failed"
