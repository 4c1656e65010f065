import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.guidance.regions import pairs, parse, render

MODES = {"plan", "code"}
CLOSE = "<!-- /mode -->"


def read(text, mode):
    spans, faults = parse(text, MODES)
    assert faults == []
    return render(spans, mode)


@pytest.mark.parametrize(
    ("text", "in_plan", "in_code"),
    [
        (f"a\n  <!-- mode:plan --> \nb\n{CLOSE}\nc", "a\nb\nc", "a\nc"),
        (f"a <!-- mode:plan -->b{CLOSE} c\n", "a b c\n", "a  c\n"),
        (f"<!-- mode:plan -->b{CLOSE}\nc", "b\nc", "\nc"),
        ("<!--mode: plan,code-->\nb\n<!--/mode-->", "b\n", "b\n"),
        ("<!-- model: x --> <!-- /modes -->", *["<!-- model: x --> <!-- /modes -->"] * 2),
    ],
)
def test_a_marker_alone_on_its_line_takes_the_line_with_it(text, in_plan, in_code):
    assert (read(text, "plan"), read(text, "code")) == (in_plan, in_code)


@pytest.mark.parametrize(
    ("text", "offset", "cause"),
    [
        (f"ab<!-- mode:nope -->{CLOSE}", 2, "no mode 'nope'"),
        (f"<!-- mode:plan --><!-- mode:code -->{CLOSE}", 18, "nested"),
        ("a<!-- mode:plan -->", 1, "never closed"),
        (f"a{CLOSE}", 1, "none is open"),
        ("<!-- Mode:plan -->", 0, "malformed"),
        ("<!-- mode:plan ->", 0, "malformed"),
        (f"<!-- mo<!-- mode:plan -->x{CLOSE}de:code -->", 7, "joins up"),
    ],
)
def test_each_misuse_is_found_where_it_is(text, offset, cause):
    [fault] = parse(text, MODES)[1]
    assert fault.offset == offset
    assert cause in fault.message


def test_only_neighbouring_regions_for_different_modes_are_a_pair():
    plan, code = (f"<!-- mode:{name} -->x{CLOSE}" for name in ("plan", "code"))
    assert pairs(parse(f"a {plan}\n\n{code} b {plan}{plan}", MODES)[0]) == [2]


@given(st.lists(st.tuples(st.sampled_from([None, *sorted(MODES)]), st.text("ab \t\n>-é"))))
def test_unmarked_text_is_the_same_in_every_mode(parts):
    # The dots keep each marker inline.
    text = "".join(f"<!-- mode:{name} -->.{t}.{CLOSE}" if name else t for name, t in parts)
    for mode in (None, *MODES):
        assert read(text, mode) == "".join(
            f".{t}." if n else t for n, t in parts if n in (None, mode)
        )
