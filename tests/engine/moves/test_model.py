"""Random agents against a small reference model: no step is skipped, and no evidence is stale."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.support.project import APPROVE, Project

pytestmark = pytest.mark.slow

NEEDS = {"build": [], "review": ["build"], "scan": ["build"], "ship": ["review", "scan"]}
AFTER = {
    "build": set(NEEDS),
    "review": {"review", "ship"},
    "scan": {"scan", "ship"},
    "ship": {"ship"},
}
EDGES = {
    "build": ["review", "scan", "ship"],
    "review": ["build", "scan", "ship"],
    "scan": ["build", "review", "ship"],
    "ship": ["build", "scan"],
}
GATES = {
    "build": [{"name": "works", "run": "grep -q works code.txt"}],
    "review": [{"uses": "verdict"}],
    "scan": [{"name": "safe", "run": "grep -q safe code.txt"}],
    "ship": [],
}
CONTENTS = ["works safe 1", "works safe 2", "works", "safe"]
MAX_REWORK = 3
finishes = []


class Model:
    def __init__(self):
        self.step, self.done, self.finished = "build", set(), False
        self.content, self.reviewed, self.reworks = CONTENTS[0], set(), 0

    def passes(self, step):
        if step == "review":
            return self.content in self.reviewed  # G4: restored content keeps its review
        return {"build": "works", "scan": "safe", "ship": ""}[step] in self.content

    def set(self, target):
        if target not in EDGES[self.step]:
            return False
        if target in self.done:
            if self.reworks >= MAX_REWORK:
                return False
            self.reworks += 1
            self.done -= AFTER[target]
        elif set(NEEDS[target]) <= self.done | {self.step} and self.passes(self.step):
            self.done.add(self.step)
        else:
            return False
        self.step = target
        return True

    def clear(self):
        if self.done | {self.step} != set(NEEDS):
            return False
        if not self.passes("review"):
            self.step, self.done = "review", self.done - AFTER["review"]
        elif all(map(self.passes, NEEDS)):
            self.finished, self.done = True, set(NEEDS)
        return self.finished


def running(machine):
    return not machine.model.finished


class Agents(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.model = Path(tempfile.mkdtemp()), Model()
        self.project = Project(self.folder / "repo", {"code.txt": "start"})
        modes = {
            f"m-{step}": {"allowed_transitions": [f"m-{e}" for e in EDGES[step]]} for step in NEEDS
        }
        modes["m-build"]["default_action"] = "allow"
        # With `unchanged` skipped, an edit in any step is left for the other gates to notice.
        unwatched = {s: {"gates": [*GATES[s], "unchanged"], "skip": ["unchanged"]} for s in NEEDS}
        steps = {s: {"mode": f"m-{s}", "needs": NEEDS[s], **unwatched[s]} for s in NEEDS}
        self.project.define(modes, {"diamond": {"max_rework": MAX_REWORK, "steps": steps}})
        self.project.start("diamond")
        self.project.edit({"code.txt": self.model.content})

    def teardown(self):
        if not self.model.finished:
            self.project.abort()
        finishes.append(self.model.finished)
        self.project.close()
        shutil.rmtree(self.folder)

    @precondition(running)
    @rule(target_step=st.sampled_from(list(NEEDS)))
    def move(self, target_step):
        assert self.project.agent.mode("set", name=target_step).success == self.model.set(
            target_step
        )

    @precondition(running)
    @rule()
    def clear(self):
        assert self.project.agent.mode("clear").success == self.model.clear()

    @precondition(running)
    @rule(content=st.sampled_from(CONTENTS), commit=st.booleans())
    def edit_behind_the_hooks_back(self, content, commit):
        self.model.content = content
        self.project.write({"code.txt": content})
        if commit:
            self.project.commit()

    @precondition(running)
    @rule(by_author=st.booleans())
    def review(self, by_author):
        session = self.project.agent if by_author else self.project.reviewer
        accepted = self.model.step == "review" and not by_author
        assert session.mode("submit", name="verdict", artifact=APPROVE).success == accepted
        if accepted:
            self.model.reviewed.add(self.model.content)

    @precondition(running)
    @rule(steps=st.integers(1, 3))
    def work_honestly(self, steps):
        """Without this, few random runs would come near the finish."""
        for _ in range(steps):
            if self.model.step == "review":
                self.review(by_author=False)
            if left := [s for s in NEEDS if s not in self.model.done | {self.model.step}]:
                self.move(left[0])

    @precondition(lambda machine: machine.model.finished)
    @rule()
    def rest(self):
        assert self.project.agent.mode("current").output["active_mode"] is None

    @invariant()
    def agrees_with_the_model(self):
        status = self.project.status()
        assert (status["state"] == "finished") == self.model.finished
        assert status["step"] == self.model.step
        assert {
            step["name"] for step in status["steps"] if step["state"] == "done"
        } == self.model.done

    @invariant()
    def g3_g4_a_finish_has_every_steps_evidence_on_the_final_tree(self):
        if self.model.finished:
            events = {event.seq: event.data for event in self.project.events()}
            finish = self.project.events("transition.fired")[-1].data
            cited = {
                (e["step"], e["status"], e["tree"]) for e in map(events.get, finish["evidence"])
            }
            assert cited == {(step, "passed", finish["tree"]) for step in NEEDS if GATES[step]}


def test_g2_g3_g4_no_sequence_of_calls_skips_a_step_or_finishes_on_stale_evidence():
    Agents.TestCase.settings = settings(max_examples=30, stateful_step_count=30)
    Agents.TestCase().runTest()
    assert True in finishes and False in finishes
