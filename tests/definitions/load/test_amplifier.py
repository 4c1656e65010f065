"""Amplifier's mode files load unchanged, and its silent traps become warnings."""

import json
import textwrap
from pathlib import Path

import pytest

from orchestrator import Orchestrator
from orchestrator.definitions.problems import DefinitionError, NotFound
from tests.support.definitions import mode

CORPUS = Path(__file__).parents[4] / "shared" / "data" / "amplifier"
PLAIN = """\
---
mode:
  name: drafting
  description: >
    Write the café's
    first draft
  tools:
    safe: [read_file]
  allow_clear: false
---
Write it.

---

Then stop.
"""


def recorded():
    if not CORPUS.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="no copy of the public modes"))]
    rows = map(json.loads, (CORPUS / "decisions.jsonl").read_text().splitlines())
    return [pytest.param(row, id=row["file"]) for row in rows]


def tiers(spec):
    return {rule["name"]: rule["tier"] for rule in spec["rules"]}


@pytest.mark.parametrize("row", recorded())
def test_a_public_mode_gives_amplifiers_decisions(folder, row):
    path = CORPUS / row["file"]
    spec = folder.write({f"../.amplifier/modes/{path.name}": path.read_bytes()}).mode(path.stem)
    for key in ("shortcut", "allowed_transitions", "allow_clear"):
        assert spec[key] == row[key]
    assert folder.catalog.resolve(row["name"]) == path.stem

    expected = row["decisions"]
    if row["default_action"] == "warn":  # which Amplifier reads as block
        expected = {
            tool: ["deny", "allow"] if answers == ["deny", "deny"] else answers
            for tool, answers in expected.items()
        }
    with Orchestrator(folder.root) as orchestrator:
        orchestrator.set_mode(path.stem)
        answers = {}
        for tool in expected:
            session = orchestrator.session(tool)
            answers[tool] = [session.decide(tool, {}).verdict for _ in range(2)]
    assert answers == expected


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + PLAIN,
        "\n \n" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("---\n", "---  \n", 2),
        textwrap.indent(PLAIN, "    "),
        PLAIN.replace("false\n---", "false\n  ---"),
        "---\n"
        + textwrap.indent(PLAIN[4 : PLAIN.index("Write it")], "  ")
        + PLAIN[PLAIN.index("Write it") :],
    ],
)
def test_a_mode_reads_the_same_however_it_was_saved(folder, saved):
    spec = folder.write({"modes/drafting.md": saved}).mode("drafting")
    assert spec["description"] == "Write the café's first draft"
    assert tiers(spec) == {"read_file": "safe"}
    assert spec["allow_clear"] is False
    assert spec["body"] == "Write it.\n\n---\n\nThen stop."


def test_dashes_inside_a_block_scalar_do_not_close_the_frontmatter(folder):
    text = "---\nmode:\n  description: |\n    a\n    ---\n    b\n  allow_clear: false\n---\nBody"
    spec = folder.write({"modes/drafting.md": text}).mode("drafting")
    assert (spec["description"], spec["allow_clear"], spec["body"]) == ("a --- b", False, "Body")


@pytest.mark.parametrize(
    ("keys", "field", "value", "advice"),
    [
        ({"default_action": "continue"}, "default_action", "block", "did you mean 'allow'"),
        ({"default_action": "ALLOW"}, "default_action", "block", "did you mean 'allow'"),
        ({"default_acton": "allow"}, "default_action", "block", "'default_action'"),
        ({"allow_clear": "false"}, "allow_clear", False, "unquoted"),
        ({"allow_clear": None}, "allow_clear", False, "true or false"),
        ({"allow-clear": False}, "allow_clear", False, "'allow_clear'"),
        ({"transitions": ["plan"]}, "allowed_transitions", ["plan"], "'allowed_transitions'"),
        ({"allowed_transitions": "plan"}, "allowed_transitions", ["plan"], "write [plan]"),
        ({"tools": {"allow_clear": False}}, "allow_clear", False, "directly under 'mode:'"),
        ({"gate_policy": "ask"}, "gate_policy", "confirm", "read as 'confirm'"),
        ({"shortcut": True}, "shortcut", "drafting", "a word or false"),
        ({"shortcut": "2 go"}, "shortcut", None, "a letter, then"),
        ({"tools": None}, "rules", [], "keys with values"),
        ({"tools": {"safe": None}}, "rules", [], "takes a list"),
        ({"tool_policies": {"safe": ["bash"]}}, "rules", [], "did you mean 'tools'"),
        ({"contributes": {"tools": [{"module": "x"}]}}, "mounts", [], "reserved"),
        ({"contributes": {"agents": {"include": ["x"]}}}, "mounts", [], "no agents"),
        ({"contributes": {"skills": ["@user:" + "x" * 300]}}, "mounts", [], "names no file"),
        ({"contributes": ["x"]}, "mounts", [], "keys with values"),
    ],
)
def test_what_amplifier_ignores_warns_and_loads_strictly(folder, keys, field, value, advice):
    folder.write({"modes/drafting.md": mode(**keys)})
    assert folder.mode("drafting")[field] == value
    assert any(advice in p.message and p.severity == "warning" for p in folder.problems())


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("tools: {blok: [bash]}", {"bash": "block"}),
        ("tool_policies: {confirm: [bash], safe: [grep]}", {"bash": "confirm"}),
        ("block: [bash]", {"bash": "block"}),
        ("tools: {block: [bash], block: [grep]}", {"bash": "block", "grep": "block"}),
        ("tools: {block: [git.write], wran: [git.push]}", {"git.write": "block"}),
        ("tools: {block: [filesytem.write]}", {"filesystem.write": "block"}),
        ("tools: {block: 'bash, grep'}", {"bash": "block", "grep": "block"}),
        ("tools: {safe: [bash], block: [bash]}", {"bash": "block"}),
    ],
)
def test_a_slip_never_loses_a_restriction_or_adds_a_permission(folder, keys, expected):
    folder.write({"modes/drafting.md": f"---\nmode:\n  default_action: allow\n  {keys}\n---\n"})
    assert tiers(folder.mode("drafting")) == expected


def test_a_misspelt_verify_still_gates(folder):
    folder.write({"modes/drafting.md": mode(verfy=["tests"])})
    assert [gate["name"] for gate in folder.mode("drafting")["gates"]] == ["tests"]


@pytest.mark.parametrize(
    ("keys", "action"),
    [
        ({"tools": {"default_action": "allow"}}, "safe"),
        ({"tools": {"default_action": "allow"}, "default_action": "confirm"}, "confirm"),
        ({}, "block"),
    ],
)
def test_default_action_also_counts_under_tools(folder, keys, action):
    folder.write({"modes/drafting.md": mode(**keys)})
    assert folder.mode("drafting")["default_action"] == action


def test_shortcuts_default_override_and_switch_off(folder):
    folder.write(
        {
            "modes/drafting.md": mode(),
            "modes/editing.md": mode(shortcut=" Ed "),
            "modes/quiet.md": mode(shortcut=False),
            "modes/helping.md": mode(shortcut="help"),
            "modes/sketching.md": mode(shortcut="plan"),
        }
    )
    shortcuts = folder.catalog.shortcuts()
    assert [shortcuts[word] for word in ("drafting", "ed", "plan")] == [
        "drafting",
        "editing",
        "sketching",
    ]
    assert not {"quiet", "help", "editing"} & shortcuts.keys()
    assert folder.catalog.resolve("plan") == "plan"


def test_a_hidden_mode_can_be_set_but_is_never_suggested(folder):
    assert folder.mode("mode-design")["advertised"] is False
    with pytest.raises(NotFound) as raised:
        folder.catalog.for_mode("mode-desig")
    assert "mode-design" not in str(raised.value)


@pytest.mark.parametrize(
    "text", ["Just prose.", "---\nmode:\n---\n", "---\nmode: x\n---\n", "---\n---"]
)
def test_a_file_that_is_no_mode_is_an_error(folder, text):
    with pytest.raises(DefinitionError, match=r"^\.modegate/modes/drafting.md:\d+:\d+: error"):
        folder.write({"modes/drafting.md": text}).mode("drafting")
