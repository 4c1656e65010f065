"""Generated workflows, taken by an agent that first does anything, and then works honestly.

The properties are judged from the files, from what the reviewer was shown and from the commands'
own trace. For more than the usual seeds, set FLOW_SEEDS to a range such as 100-300.
"""

import os
import random
from collections import Counter

import pytest

from orchestrator.errors import Refused
from tests.support.driver import REQUEST_CHANGES, step
from tests.support.flows import NAMES, traced
from tests.support.project import APPROVE, cli

pytestmark = pytest.mark.slow

FIRST, LAST = map(int, os.environ.get("FLOW_SEEDS", "0-4").split("-"))
INPUTS = {"flag": {"type": "boolean"}, "names": NAMES}
CLEAN = {"name": "clean", "run": "! grep -rqs BAD src auth"}
PLAN = [{"id": f"u{n}", "writes": [f"{n}.md"], "acceptance": "It is there"} for n in range(2)]
# Each condition on the change, and its value for a set of new files.
ON_THE_CHANGE = {
    'changed("auth/**")': lambda files: any(name.startswith("auth/") for name in files),
    "change.files > 1": lambda files: len(files) > 1,
    'not only("src/**")': lambda files: not files or any(n[:4] != "src/" for n in files),
}
EFFECTS = [
    "true",
    "mkdir -p auth; echo made > auth/made.txt",
    '[ $(grep -c "^$MODEGATE_STEP" "$TRACE") -gt 1 ]',  # it fails the first time
]


def generate(rng):
    steps, flags = {}, []
    if rng.random() < 0.25:
        steps["draft"] = step("draft")
        steps["make"] = step("build", "draft", each_unit=True)
        steps["look"] = step("judge", "make", each_unit=True)
    for number in range(rng.randint(3, 5)):
        earlier = list(steps)
        needs = earlier[-1:] if rng.random() < 0.8 else rng.sample(earlier, min(len(earlier), 2))
        flags = flags if needs == earlier[-1:] else []
        kind = rng.choice(["build", "build", "judge", "look", "run", "run"]) if steps else "build"
        spec = traced(*needs, then=rng.choice(EFFECTS)) if kind == "run" else step(kind, *needs)
        if kind != "run":
            spec["gates"] = [CLEAN] * (rng.random() < 0.6) + ["seal"]
        if earlier and rng.random() < 0.45:
            spec["when"] = rng.choice([*ON_THE_CHANGE, "inputs.flag", *flags])
        if earlier and rng.random() < 0.25:
            spec["foreach"] = "inputs.names"
        elif kind == "look":
            spec["output"] = {"type": "boolean"}
            flags.append(f"steps.s{number}.output | default(false)")
        steps[f"s{number}"] = spec
    if rng.random() < 0.3:
        steps["late"] = traced(after_seal=True)
    return steps


class Agent:
    def __init__(self, flow, rng, steps):
        self.flow, self.project, self.rng, self.steps = flow, flow.project, rng, steps
        self.approved = None  # the files that the reviewer last approved
        self.objections = {}  # by step, whether the reviewer's last word there was one
        self.log = []

    def files(self):
        root = self.project.root
        found = (file for folder in ("src", "auth") for file in root.glob(f"{folder}/*"))
        return {file.relative_to(root).as_posix(): file.read_text() for file in found}

    def ask(self, operation, **arguments):
        result = self.flow.mode(operation, **arguments)
        if operation != "submit":
            self.log.append(f"{operation} {arguments}: {result.error or result.output.get('step')}")
        assert not result.error or result.error["code"] != "internal_error", self.log
        return result

    def write(self, name, text):
        if self.project.agent.decide("write_file", {"file_path": name}).verdict == "allow":
            self.project.write({name: text})
            self.log.append(f"wrote {text} to {name}")

    def review(self, verdict):
        if self.project.reviewer.mode("submit", name="verdict", artifact=verdict).success:
            self.approved = self.files() if verdict is APPROVE else None
            self.objections[self.project.status()["step"]] = verdict is not APPROVE

    def do_anything(self):
        rng, name = self.rng, self.rng.choice(["src/a.txt", "src/b.txt", "auth/a.txt"])
        rng.choice(
            [
                lambda: self.ask("set", name=rng.choice(list(self.steps))),
                lambda: self.ask("clear"),
                lambda: self.write(name, rng.choice(["BAD", "fine", "better"])),
                lambda: self.write(name, "good"),
                lambda: self.review(REQUEST_CHANGES),
                self.work,
                self.work,
            ]
        )()

    def work(self):
        """Do what the step asks, then follow the tool's advice."""
        status = self.project.status()
        if any(request["blocking"] for request in status["requests"]):
            self.project.approve()
        if status["mode"] == "build":
            for name in (name for name, text in self.files().items() if text == "BAD"):
                self.write(name, "mended")
        if status["mode"] == "draft":
            self.ask("submit", name="plan", artifact={"goal": "Both", "units": PLAN})
        if status["mode"] == "look":
            self.ask("submit", name="output", artifact={"value": self.rng.random() < 0.5})
        if status["mode"] == "judge":
            self.review(APPROVE)
        current = self.flow.mode("current").output
        _, _, offered = current.get("next", "").partition("move to: ")
        name = offered.rstrip(".").split(", ")[0]
        result = self.ask("set", name=name) if name else self.ask("clear")
        if result.error and result.error["code"] == "verification_failed":
            self.mend(result.error["message"])

    def mend(self, message):
        _, advised, rest = message.partition('go back: operation "set", name "')
        if "requests changes" in message:
            self.project.approve()  # the person overrules the review
            self.objections.pop(self.project.status()["step"], None)
        elif advised:
            self.ask("set", name=rest.partition('"')[0])


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_g3_g10_g11_a_finished_run_has_every_gate_that_check_promised(flow, project, seed):
    rng = random.Random(seed)
    steps, required = generate(rng), []
    for gate in ("clean", "verdict"):
        flow.define(steps, inputs=INPUTS, require=[gate])
        checked = cli("check")
        assert checked.code == 0 or f"'{gate}'" in checked.out, checked.out
        required += [gate] * (checked.code == 0)
    given = {"flag": rng.random() < 0.5, "names": ["x", "y"][: rng.randint(0, 2)]}
    flow.start(steps, given, inputs=INPUTS, require=required, max_rework=50)
    agent = Agent(flow, rng, steps)
    for number in range(80):
        if flow.state == "finished":
            break
        try:
            agent.do_anything() if number < 20 else agent.work()
        except Refused as error:  # nothing waited for the person
            agent.log.append(str(error))
    story = "\n".join(map(str, [*steps.items(), given, *agent.log[-12:]]))
    assert flow.state == "finished", f"G11: honest work got stuck\n{story}"

    files, states = agent.files(), flow.states
    if "clean" in required:
        assert "BAD" not in files.values(), story
        last = [e for e in project.events("gate.checked") if e.gate == "clean"][-1]
        assert (last.status, last.tree) == ("passed", project.events("transition.fired")[-1].tree)
    if "verdict" in required:
        assert agent.approved == files, story
    for name, spec in steps.items():
        assert not (states[name] == "skipped" and agent.objections.get(name)), story
        has_items = "foreach" not in spec or given["names"]
        if states[name] == "skipped" and has_items and spec["when"] in ON_THE_CHANGE:
            assert not ON_THE_CHANGE[spec["when"]](files), f"{name} was dodged\n{story}"
    reworks = sum(event.kind == "rework" for event in project.events("transition.fired"))
    retries = Counter(event.step for event in project.events("step.failed"))
    for name, runs in Counter(flow.ran).items():
        each = len(given["names"]) if "foreach" in steps[name] else 1
        assert runs <= each * (1 + reworks) + retries[name], f"{name} ran too often\n{story}"
    sealed = flow.verify_seal("--rerun")
    assert sealed.code == 0, f"{sealed.out}\n{story}"
