"""Text reads as it was typed, and only what could deceive is marked."""

import pytest

from orchestrator.audit.text import one_line, printable


@pytest.mark.parametrize(
    "text",
    [
        "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",  # Persian, with a non-joiner
        "\u0915\u094d\u200d\u0937",  # Devanagari, with a joiner
        "\U0001f469\u200d\U0001f4bb \u2764\ufe0f\u200d\U0001f525 1\ufe0f\u20e3 \U0001fae8",
        "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "10\u00a0km\u202f!",
        "\u05e9\u05dc\u05d5\u05dd API\u200f!",
    ],
)
def test_what_a_script_needs_is_kept(text):
    assert printable(one_line(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        "a\rb",
        "a\x1b[2J",
        "a\u202eb",
        "\u05d0\u2066b",
        "ad\u200dmin",
        "\u00e9\u200bb",
        "a\u200fb",
        "a\u3164",
        "a\U000e0041",
        "\U0001f600\ufe01\ufe02",
        "\u0645\u200c\u200d\u200c",
        "a\u2028b",
        "caf\udce9",
    ],
)
def test_what_could_deceive_is_marked(text):
    assert "\\" in printable(text)


def test_a_browser_s_line_ends_are_line_ends():
    assert printable("one\r\ntwo") == "one\ntwo"
