"""Fuzzes the parser of mode regions.

Usage: python benchmarks/fuzz_markers.py -max_total_time=60 -timeout=5  (needs atheris)

Any text must give either faults or a reading for each mode in which no marker is left, and in which
the unmarked text is the same.
"""

import re
import sys

import atheris

with atheris.instrument_imports(include=["orchestrator.guidance"]):
    from orchestrator.guidance.regions import parse, render

MODES = ("plan", "code")
PIECES = (
    *("<!-- mode:plan -->", "<!-- mode:code -->", "<!--mode:plan,code-->", "<!-- /mode -->"),
    *("<!--", "<!", "--", "-->", "mode", "mo", "de", ":", "/", "plan", ",", " ", "\t", "\n", "x"),
)
MARKER = re.compile(r"<!-- *(mode:|/mode *-->)")


def one_input(data: bytes) -> None:
    text = "".join(PIECES[byte] if byte < len(PIECES) else chr(byte) for byte in data)
    spans, faults = parse(text, MODES)
    assert all(0 <= fault.offset < len(text) for fault in faults)
    if faults:
        return
    unmarked = render(spans, None)
    assert unmarked == text or "mode" in text
    for mode in (None, *MODES):
        reading = render(spans, mode)
        assert not MARKER.search(reading)
        rest = iter(reading)
        assert all(character in rest for character in unmarked)
    # Nothing but markers, and the blanks on their lines, may go missing.
    kept = "".join(span.text for span in spans)
    bare = re.sub(r"<!--[ \t]*(mode:[^>]*|/mode[ \t]*--)>", "", text)
    assert "".join(kept.split()) == "".join(bare.split())


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
