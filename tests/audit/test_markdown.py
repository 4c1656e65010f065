"""In a Markdown report, text shows as it was typed, and can be read without rendering it."""

import random
import re

import pytest
from markdown_it import MarkdownIt

from orchestrator.audit.markdown import as_text

PIECES = [*"`|\\*_[]()<>~#$@&!:;.,-+ ", "``", " ", "a", "é", "1", "amp;", "://", "www.", "<b>"]
PLACES = ["Task: {}", "- **Goal:** {}; so", "| a | b |\n|---|---|\n| {} | last |"]


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("signed by ana@example.com, at last", "signed by `ana@example.com`, at last"),
        ("echo $(cat ~/.netrc) >> a_b && ls", "echo `$(cat ~/.netrc)` >> a_b && ls"),
        ("costs $1.25.", "costs `$1.25`."),
        ("`false` | wc", r"\`false\` \| wc"),
        ("see #1 or GH-2 :tada: at 09:00:00", "see `#1` or `GH-2 :tada`: at 09:00:00"),
        ("> a\r\n# b", r"\> a `#` b"),
    ],
)
def test_only_what_could_be_markup_is_set_apart(text, written):
    assert as_text(text) == written


def test_any_text_renders_as_itself_with_no_mention_formula_link_or_html():
    parser, rng = MarkdownIt("commonmark").enable(["table", "strikethrough"]), random.Random(0)
    for _ in range(600):
        text = " ".join("".join(rng.choices(PIECES, k=12)).split())
        place = rng.choice(PLACES)
        plain, found = (
            [token for block in parser.parse(place.format(each)) for token in block.children or ()]
            for each in ("TEXT", as_text(text))
        )
        shown = "".join(token.content for token in found)
        assert shown == "".join(token.content for token in plain).replace("TEXT", text)
        assert {token.type for token in found} <= {"code_inline", *(token.type for token in plain)}
        bare = " ".join(token.content for token in found if token.type == "text")
        assert not re.search(r"[@$#<]|://|www\.", bare), text
