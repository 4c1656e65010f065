"""Mentions, regions in files, and overlays."""

import pytest

from orchestrator.definitions.problems import DefinitionError
from orchestrator.guidance.compose import baseline, engaged
from tests.support.definitions import mode

GUIDE = """\
# Guide

## Tone

Be kind.

### Jokes

```sh
# Tone
```

## Length

Be brief.
"""


def overlay(changes, keys="target: '@project:context/guide.md'"):
    return f"---\noverlay: {{{keys}}}\n---\n{changes}"


def reads(folder, name):
    return engaged(folder.catalog.for_mode(name), name)


@pytest.fixture
def guided(folder):
    body = mode("@project:context/guide.md")
    return folder.write(
        {"context/guide.md": GUIDE, "modes/drafting.md": body, "modes/editing.md": body}
    )


def test_only_a_mention_alone_on_its_line_is_expanded_and_only_once(folder):
    folder.write(
        {
            "config.yaml": "bundles: {wiki: ../wiki bundle}",
            "../../wiki bundle/my notes.md": "\ufeff---\na: x\n---\r\nNotes.\r\n@wiki:deep.md\r\n",
            "../../wiki bundle/deep.md": "Deep.",
            "modes/drafting.md": mode("See @wiki:deep.md\n @wiki:my notes.md\n@gone:x.md\nEnd."),
        }
    )
    assert folder.mode("drafting")["body"] == "See @wiki:deep.md\nNotes.\n@wiki:deep.md\nEnd."


@pytest.mark.parametrize("mention", ["../secret.md", "a/../../secret.md", "/etc/passwd", "link.md"])
@pytest.mark.parametrize("where", ["body", "context", "skills"])
def test_a_mention_cannot_leave_its_bundle(folder, mention, where):
    mention = f"@project:{mention}"
    text = mode(mention) if where == "body" else mode(contributes={where: [mention]})
    folder.write({"../secret.md": "Secret", "modes/drafting.md": text})
    (folder.root / ".modegate/link.md").symlink_to("../secret.md")
    with pytest.raises(DefinitionError, match="leads out of its bundle"):
        folder.mode("drafting")


@pytest.mark.parametrize("name", ["secret.md", "absent.md"])
def test_a_mention_cannot_leave_through_a_linked_folder(folder, name):
    folder.write({"../secret.md": "Secret", "modes/drafting.md": mode(f"@project:up/{name}")})
    (folder.root / ".modegate/up").symlink_to("..")
    with pytest.raises(DefinitionError, match="leads out of its bundle"):
        folder.mode("drafting")


def test_a_shared_file_reads_differently_in_each_mode(folder):
    text = "All.\n<!-- mode:plan -->\nPlan.\n<!-- /mode -->\n"
    text += "End<!-- mode:code, debug -->!<!-- /mode -->"
    folder.write({"context/style.md": text, "config.yaml": "baseline: {context: [style]}"})
    assert "\nAll.\nPlan.\nEnd\n" in reads(folder, "plan")
    assert "\nAll.\nEnd!\n" in reads(folder, "debug")
    assert baseline(folder.catalog.for_mode(None)) == "All.\nEnd"


def test_a_bad_region_stops_a_run_and_gives_its_line(guided):
    guided.write({"context/guide.md": "---\na: b\n---\nOne\nTwo <!-- mode:plna -->x<!-- /mode -->"})
    with pytest.raises(DefinitionError, match=r"context/guide.md:5:5: .*did you mean 'plan'"):
        guided.mode("drafting")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ("<!-- drop: Tone -->", "# Guide\n\n## Length\n\nBe brief."),
        (
            "<!-- replace: ## tone -->\nBe blunt.",
            "# Guide\n\n## Tone\n\nBe blunt.\n\n## Length\n\nBe brief.",
        ),
        (
            "<!-- drop: Tone -->\n<!-- add: Length -->\nVery.",
            "# Guide\n\n## Length\n\nBe brief.\n\nVery.",
        ),
    ],
)
def test_an_overlay_changes_a_section_with_its_subsections(guided, changes, expected):
    assert guided.write({"overlays/o.md": overlay(changes)}).mode("drafting")["body"] == expected


def test_an_overlay_can_be_for_some_modes_only(guided):
    keys = "target: context/guide.md, modes: [editing]"
    guided.write({"overlays/o.md": overlay("<!-- drop: Length -->", keys)})
    assert "Be brief" in reads(guided, "drafting")
    assert "Be brief" not in reads(guided, "editing")


def test_an_overlay_adapts_a_built_in_and_leaves_its_policy(folder):
    before = folder.mode("code")
    after = folder.write(
        {"overlays/o.md": overlay("<!-- add: Steps -->\nSign.", "target: code")}
    ).mode("code")
    assert "Sign.\n\n## Done when" in after.pop("body")
    assert after == {key: value for key, value in before.items() if key != "body"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"overlays/o.md": overlay("<!-- drop: Tones -->")}, "o.md:4:1: .*did you mean 'Tone'"),
        (
            {"overlays/o.md": overlay("<!-- drop: Tone -->"), "context/guide.md": GUIDE + "# Tone"},
            "matches 2 headings",
        ),
        ({"overlays/o.md": overlay("## Tone\nBe blunt.")}, "begin each change"),
        ({"overlays/o.md": overlay("<!-- drop: Tone -->\nBut.")}, "takes no text"),
        ({"overlays/o.md": overlay("<!-- add: Tone -->\nA\n<!-- dorp: Length -->")}, "'drop'"),
        ({"overlays/o.md": overlay("<!-- drop: Tone -->", "target: cod")}, "did you mean 'code'"),
    ],
)
def test_an_overlay_that_does_not_fit_is_an_error(guided, files, cause):
    with pytest.raises(DefinitionError, match=cause):
        guided.write(files).mode("drafting")
