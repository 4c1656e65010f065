"""Generated policies and projects: a policy only tightens, and each of its rules holds."""

import random
from collections import Counter
from itertools import count, islice

import pytest

from orchestrator.definitions.catalog import Catalog
from orchestrator.errors import ModegateError
from orchestrator.gates.registry import kinds
from orchestrator.journal.home import state_home
from orchestrator.policy.decide import judge
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.tools import Call
from tests.support.project import Project, cli

pytestmark = pytest.mark.slow
# Each call, with the entries of `block` and `protect` that must stop it. No other may.
CALLS = [
    ("bash", "git push --force", {"git.push", "git.force_push"}),
    ("bash", "git push", {"git.push"}),
    ("bash", "terraform apply", {"deploy.production", "shell.execute"}),
    ("bash", "python tool.py", {"shell.execute"}),
    ("bash", "cat .env", {"secrets.view"}),
    ("bash", "cat src/a.py", set()),
    ("bash", "touch infra/main.tf", {"infra/**"}),
    ("bash", "rm -r src", {"*.lock", "filesystem.write(src/**)"}),
    ("write_file", "src/deps.lock", {"*.lock", "filesystem.write(src/**)"}),
    ("write_file", "notes.md", set()),
    ("mcp__db__drop", "", {"mcp__*"}),
]
BLOCKS = [
    *("git.push", "git.force_push", "deploy.production", "shell.execute", "secrets.view"),
    *("filesystem.write(src/**)", "mcp__*"),
]
PROTECTS = ["infra/**", "*.lock"]
KINDS = ["command", "secrets", "approval"]
FILES = {"src/a.py": "", "src/deps.lock": "", "infra/main.tf": "", "ok": ""}
STRICTNESS = ["allow", "warn", "ask", "deny"]


def some(rng, choices, chance):
    return [choice for choice in choices if rng.random() < chance]


def a_mode(rng):
    tools = {}
    for entry in some(rng, [*BLOCKS, "bash", "filesystem.write", "filesystem.read"], 0.5):
        tools.setdefault(rng.choice(["safe", "safe", "warn", "confirm", "block"]), []).append(entry)
    return {"tools": tools, "default_action": rng.choice(["allow", "allow", "confirm", "block"])}


def test_no_call_is_looser_under_a_policy_and_exactly_its_own_are_denied(tmp_path, policies):
    seen = Counter()
    with Project(tmp_path / "project", FILES) as project:
        project.commit = lambda: None  # nothing here reads git
        for seed in range(30):
            rng = random.Random(seed)
            rules = {"block": some(rng, BLOCKS, 0.3), "protect": some(rng, PROTECTS, 0.4)}
            taught = some(rng, ["git push", "terraform", "python", "touch", "rm"], 0.3)
            config = {
                "commands": dict.fromkeys(taught, "filesystem.read"),
                "tools": dict.fromkeys(some(rng, ["mcp__db__drop"], 0.5), "filesystem.read"),
                "sandbox": rng.random() < 0.3,
            }
            project.define(
                {"base": a_mode(rng), "own": {"extends": "base", **a_mode(rng)}}, {}, config
            )
            snapshots = [
                Catalog(project.root, kinds(), policies=files).for_mode("own")
                for files in ([], [policies.file(**rules)])
            ]
            for tool, text, stoppers in CALLS:
                given = {"command" if tool == "bash" else "file_path": text}
                call = Call(tool, given, str(project.root))
                free, held = (
                    judge(call, each, "own", RunPaths(project.root, state_home(), each["config"]))
                    for each in snapshots
                )
                if stoppers & {*rules["block"], *rules["protect"]}:
                    assert held.verdict == "deny", (seed, text)
                    assert "organisation's policy" in held.reason, (seed, text)
                else:
                    assert held.verdict == free.verdict, (seed, text)
                seen[free.verdict, held.verdict] += 1
    assert all(seen[verdict, verdict] and seen[verdict, "deny"] for verdict in STRICTNESS), seen


def a_project(rng):
    gates = {
        "command": {"name": "check", "run": "test -e ok"},
        "secrets": {"name": "scan", "uses": "secrets"},
        "approval": {"name": "approval"},
    }
    hollow = {}
    if rng.random() < 0.3:
        hollow = rng.choice([{"paths": "none/**"}, {"recheck": False}])
        gates["command"] |= hollow
    first, second = some(rng, KINDS, 0.6), some(rng, KINDS, 0.5)
    steps = {
        "one": {"mode": "work", "gates": [gates[kind] for kind in first]},
        "two": {"mode": "work", "needs": "one", "gates": [gates[kind] for kind in second]},
    }
    if optional := rng.random() < 0.3:
        steps["two"]["when"] = "changed('none/**')"
    sure = {*first, *([] if optional else second)} - ({"command"} if hollow else set())
    return steps, {"observe": rng.random() < 0.35}, sure


def play(project, edits, waivers):
    """A careless agent and a person who agrees to everything. Returns the state and the waivers."""
    waived = set()
    try:
        project.start("flow")
    except ModegateError:
        return "not started", waived
    for path in edits:
        (project.root / path).unlink()  # as a program would, unseen by the hook
    for kind, name in zip(KINDS, ("check", "scan", "approval"), strict=True):
        try:
            if kind in waivers:
                project.waive(name, "In a hurry")
                waived.add(kind)
        except ModegateError:
            pass
    for move in (("set", "two"), ("clear", None)):
        if project.status()["state"] != "finished":
            result = project.agent.mode(move[0], name=move[1])
            assert result.success or result.error["code"] != "internal_error", result
            if project.status()["state"] == "waiting":
                project.approve()
                project.agent.mode(move[0], name=move[1])
    assert cli("show", project.status()["run"], "--json").json["verification"]["ok"]
    return project.status()["state"], waived


def outcome(root, steps, config, edits, waivers):
    with Project(root, FILES) as project:
        project.define({"work": {"default_action": "allow"}}, {"flow": {"steps": steps}}, config)
        return play(project, edits, waivers)


def a_case(rng):
    """A policy, a project and what is done in it, with the first rule that this breaks."""
    steps, config, sure = a_project(rng)
    rules = {
        "require": some(rng, KINDS, 0.3),
        "protect": some(rng, PROTECTS, 0.5),
        "unwaivable": some(rng, KINDS, 0.5),
    }
    edits, waivers = some(rng, ["infra/main.tf", "ok"], 0.5), some(rng, KINDS, 0.6)
    broken = {
        "require": not sure >= {*rules["require"]},
        "protect": "infra/main.tf" in edits and "infra/**" in rules["protect"],
        "unwaivable": "ok" in edits and "command" in sure & {*rules["unwaivable"]},
    }
    return rules, (steps, config, edits, waivers), next(filter(broken.get, broken), None)


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.parametrize("breach", [None, "require", "protect", "unwaivable"])
def test_no_run_finishes_only_under_a_policy_and_each_rule_holds(
    tmp_path, policies, breach, observed
):
    """Whole runs are slow, so seeds are drawn until there are two of each sort."""
    drawn = (a_case(random.Random(seed)) for seed in count())
    fitting = (d for d in drawn if (d[2], d[1][1]["observe"]) == (breach, observed))
    finished = 0
    for number, (rules, case, _) in enumerate(islice(fitting, 2)):
        policies.named(**rules)
        state, waived = outcome(tmp_path / f"held-{number}", *case)
        assert (state == "not started") == (breach == "require"), (rules, case)
        assert waived.isdisjoint(rules["unwaivable"]), (rules, case)
        if state == "finished":
            finished += 1
            policies.unset()
            assert outcome(tmp_path / f"free-{number}", *case)[0] == "finished", (rules, case)
    assert bool(finished) == (breach is None)
