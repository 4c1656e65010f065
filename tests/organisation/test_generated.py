"""Generated policies and projects: a policy only tightens, and each of its rules holds."""

import random
from collections import Counter
from contextlib import chdir, suppress
from importlib.metadata import version
from itertools import count, islice

import pytest

from orchestrator.definitions.catalog import Catalog
from orchestrator.errors import ModegateError, Refused
from orchestrator.gates.registry import kinds
from orchestrator.journal.home import state_home
from orchestrator.policy.decide import judge
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.tools import Call
from tests.support.bundles import Bundle
from tests.support.definitions import mode, workflow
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
    ("bash", "curl https://a.example/docs", set()),
    ("bash", "curl https://a.example/admin", {"network.egress(*admin*)"}),
]
BLOCKS = [
    *("git.push", "git.force_push", "deploy.production", "shell.execute", "secrets.view"),
    *("filesystem.write(src/**)", "mcp__*", "network.egress(*admin*)"),
]
PROTECTS = ["infra/**", "*.lock"]
KINDS = ["command", "secrets", "approval"]
FILES = {"src/a.py": "", "src/deps.lock": "", "infra/main.tf": "", "ok": ""}
TOO_NEW = ["99", version("modegate") + ".post1"]
STRICTNESS = ["allow", "warn", "ask", "deny"]


def some(rng, choices, chance):
    return [choice for choice in choices if rng.random() < chance]


def a_mode(rng):
    tools = {}
    for entry in some(rng, [*BLOCKS, "bash", "filesystem.write", "filesystem.read"], 0.5):
        tools.setdefault(rng.choice(["safe", "safe", "warn", "confirm", "block"]), []).append(entry)
    return {"tools": tools, "default_action": rng.choice(["allow", "allow", "confirm", "block"])}


def a_policy(rng):
    return {"block": some(rng, BLOCKS, 0.3), "protect": some(rng, PROTECTS, 0.4)}


def arguments(tool, text):
    return {"command" if tool == "bash" else "file_path": text}


def fetch(project, bundle, config):
    project.define(config={**config, "bundles": {"acme": bundle.pin}})
    with chdir(project.root):
        assert cli("bundle", "fetch").code == 0


def test_no_call_is_looser_under_a_policy_and_exactly_its_own_are_denied(tmp_path, policies):
    seen = Counter()
    with Project(tmp_path / "project", FILES) as project:
        project.commit = lambda: None  # nothing here reads git
        shared = {f"modes/shared{n}.md": mode(**a_mode(random.Random(-n))) for n in range(1, 6)}
        fetch(project, bundle := Bundle(tmp_path / "bundle", shared), {})
        for seed in range(30):
            rng = random.Random(seed)
            rules, parent = a_policy(rng), rng.choice(["base", f"shared{rng.randint(1, 5)}"])
            taught = some(rng, ["git push", "terraform", "python", "touch", "rm"], 0.3)
            config = {
                "commands": dict.fromkeys(taught, "filesystem.read"),
                "tools": dict.fromkeys(some(rng, ["mcp__db__drop"], 0.5), "filesystem.read"),
                "sandbox": rng.random() < 0.3,
                "bundles": {"acme": bundle.pin},
            }
            project.define(
                {"base": a_mode(rng), "own": {"extends": parent, **a_mode(rng)}}, {}, config
            )
            snapshots = [
                Catalog(project.root, kinds(), policies=files).for_mode("own")
                for files in ([], [policies.file(**rules)])
            ]
            for tool, text, stoppers in CALLS:
                call = Call(tool, arguments(tool, text), str(project.root))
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


def after_grants(project, calls):
    """The verdicts once a person has granted, for the whole run, all that the calls ask for."""
    project.set_mode("asks")
    for tool, text, _ in calls:
        if project.agent.decide(tool, arguments(tool, text)).verdict == "ask":
            with suppress(Refused):  # some can be granted only once
                project.approve(for_run=True)
    verdicts = [project.agent.decide(tool, arguments(tool, text)) for tool, text, _ in calls]
    granted = {kind for event in project.events("approval.granted") for kind in event.for_run}
    project.abort()
    return verdicts, granted


def test_no_grant_for_the_run_loosens_a_policy(tmp_path, policies):
    with Project(tmp_path / "project", FILES) as project:
        for seed in range(3):
            rng = random.Random(seed)
            rules, calls = a_policy(rng), rng.sample(CALLS, len(CALLS))
            rules["block"].append("network.egress(*admin*)")
            asks = {"tools": {"confirm": some(rng, BLOCKS, 0.5)}, "default_action": "confirm"}
            project.define({"asks": asks})
            policies.unset()
            free, _ = after_grants(project, calls)
            policies.named(**rules)
            held, granted = after_grants(project, calls)
            for (_, text, stoppers), without, under in zip(calls, free, held, strict=True):
                is_stopped = bool(stoppers & {*rules["block"], *rules["protect"]})
                assert (under.verdict == "deny") == is_stopped, (seed, text)
                assert under.verdict != "allow" or without.verdict == "allow", (seed, text)
            assert "a.example" in str(granted), seed  # so a grant did cover a blocked address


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


def outcome(root, steps, config, edits, waivers, bundled):
    work = {"default_action": "allow"}
    with Project(root, FILES) as project:
        if bundled:
            files = {"modes/work.md": mode(**work), "workflows/flow.yaml": workflow(steps)}
            fetch(project, Bundle(root.with_suffix(".bundle"), files), config)
        else:
            project.define({"work": work}, {"flow": {"steps": steps}}, config)
        return play(project, edits, waivers)


def a_case(rng):
    """A policy, a project and what is done in it, with the first rule that this breaks."""
    steps, config, sure = a_project(rng)
    rules = {
        "require": some(rng, KINDS, 0.3),
        "protect": some(rng, PROTECTS, 0.5),
        "unwaivable": some(rng, KINDS, 0.5),
        "min_version": rng.choice([None, "0.0.9", version("modegate"), *TOO_NEW]),
    }
    edits, waivers = some(rng, ["infra/main.tf", "ok"], 0.5), some(rng, KINDS, 0.6)
    broken = {
        "min_version": rules["min_version"] in TOO_NEW,
        "require": not sure >= {*rules["require"]},
        "protect": "infra/main.tf" in edits and "infra/**" in rules["protect"],
        "unwaivable": "ok" in edits and "command" in sure & {*rules["unwaivable"]},
    }
    return rules, (steps, config, edits, waivers), next(filter(broken.get, broken), None)


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.parametrize("breach", [None, "min_version", "require", "protect", "unwaivable"])
def test_no_run_finishes_only_under_a_policy_and_each_rule_holds(
    tmp_path, policies, breach, observed
):
    """Whole runs are slow, so seeds are drawn until there are two of each sort.

    The second takes its workflow and its mode from a bundle.
    """
    drawn = (a_case(random.Random(seed)) for seed in count())
    fitting = (d for d in drawn if (d[2], d[1][1]["observe"]) == (breach, observed))
    finished = 0
    for number, (rules, case, _) in enumerate(islice(fitting, 2)):
        policies.named(**rules)
        state, waived = outcome(tmp_path / f"held-{number}", *case, bundled=number == 1)
        assert (state == "not started") == (breach in ("min_version", "require")), (rules, case)
        assert waived.isdisjoint(rules["unwaivable"]), (rules, case)
        if state == "finished":
            finished += 1
            policies.unset()
            state, _ = outcome(tmp_path / f"free-{number}", *case, bundled=number == 1)
            assert state == "finished", (rules, case)
    assert bool(finished) == (breach is None)
