"""Contributions, through the real engine."""

import pytest

from orchestrator.guidance import mounts, overlaps
from tests.support.definitions import Definitions, mode
from tests.support.project import ok

pytestmark = pytest.mark.slow

GIVEN = {"context": ["style"], "skills": ["tone"], "agents": {"critic": "@project:agents/critic"}}
FILES = {
    "context/style.md": "The style.",
    "skills/tone/SKILL.md": "---\nname: tone\ndescription: How to sound\n---\nThe tone.",
    "agents/critic.md": "---\nmeta:\n  description: Finds faults\n---\nThe brief.",
}
OPEN = {"default_action": "allow"}


def define(project, in_baseline=False, in_second=False, **first):
    Definitions(project.root, FILES)
    project.define(
        modes={
            "first": {**OPEN, "contributes": GIVEN, **first},
            "second": {**OPEN, "contributes": GIVEN if in_second else {}},
        },
        config={"baseline": GIVEN if in_baseline else {}},
    )


def has_everything(agent):
    """True if all three kinds are there, false if none is."""
    text = agent.guidance()
    loaded = [agent.mode("load", name=name).success for name in ("style", "tone", "critic")]
    [present] = {
        text.count("The style."),
        text.count("How to sound"),
        text.count("Finds faults"),
        *loaded,
    }
    return present


@pytest.mark.parametrize("case", overlaps.CASES)
def test_a_contribution_neither_leaks_nor_lapses(project, case):
    in_baseline, in_second, expected = overlaps.CASES[case]
    define(project, in_baseline, in_second)
    seen = [has_everything(project.agent)]
    for move in ({"name": "first"}, {"name": "second"}, {}):
        ok(project.agent.mode("set" if move else "clear", **move))
        seen.append(has_everything(project.agent))
    assert seen == expected


def test_g1_an_agent_of_another_mode_cannot_be_delegated_to(project):
    define(project)
    for name, verdict in (("first", "allow"), ("second", "deny")):
        project.set_mode(name)
        for agent in ("critic", "project:critic"):
            assert project.agent.decide("delegate", {"agent": agent}).verdict == verdict
        assert project.agent.decide("delegate", {"agent": "general"}).verdict == "allow"


def test_a_workflow_knows_the_agents_of_modes_that_it_does_not_pin(project):
    define(project)
    project.start("feature")
    assert project.agent.decide("delegate", {"agent": "critic"}).verdict == "deny"


def test_context_comes_before_the_body_and_a_skill_only_when_asked_for(project):
    define(project)
    text = ok(project.agent.mode("set", name="first")).output["guidance"]
    assert text.index("The style.") < text.index("Guidance of first.")
    assert "The tone." not in text
    assert (
        ok(project.agent.mode("load", name="@project:skills/tone")).output["content"] == "The tone."
    )
    assert "style, tone, critic" in project.agent.mode("load", name="nope").error["message"]


def test_a_companion_skill_loads_on_activation(project):
    define(project, contributes={}, on_activation_load_skills=["tone"])
    assert "The tone." in ok(project.agent.mode("set", name="first")).output["guidance"]


def test_a_file_that_is_both_contributed_and_mentioned_is_read_once(project):
    text = mode("@project:context/style.md", contributes={"context": ["style", "context/style.md"]})
    Definitions(project.root, FILES | {"modes/first.md": text})
    project.set_mode("first")
    assert project.agent.guidance().count("The style.") == 1


def test_the_overlap_check_notices_an_agent_that_the_baseline_hides(tmp_path):
    files = {
        "config.yaml": "baseline: {agents: {critic: {instruction: Be mild.}}}",
        "modes/first.md": mode(contributes={"agents": {"critic": {"instruction": "Be harsh."}}}),
    }
    snapshot = Definitions(tmp_path, files).catalog.for_mode("first")
    assert mounts.load(snapshot, "first", "critic") == "Be mild."
    assert overlaps.faults(snapshot, "first", "S2: only in the mode") == [
        "'critic' is missing in the mode"
    ]
