from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.policy.path_list import PathList
from orchestrator.policy.patterns import matches

NAMES = ["src", "src.py", "src0", "[id]", "a.b.ts", "lib"]
PATHS = [*(f"{a}/{b}/{c}" for a in NAMES for b in NAMES for c in NAMES), "top.py"]
PARTS = [*NAMES, ".", "", "*", "**", "*.py", "sr?*", "{src,lib}", "[a-s]*.ts", "[!]]ib", "s{rc"]
LISTED = PathList(PATHS)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=4).map("/".join))
def test_narrowing_finds_what_trying_every_path_finds(pattern):
    assert list(LISTED.covered_by(pattern)) == sorted(p for p in PATHS if matches(pattern, p))
