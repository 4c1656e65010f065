"""The driver's parts, each alone: its schedule, its memory, its folder and an agent's process."""

import json
import os
import threading
from pathlib import Path

import psutil
import pytest

from orchestrator.engine.driver import process
from orchestrator.engine.driver.agents import CommandAgent
from orchestrator.engine.driver.folder import Options, RunFolder
from orchestrator.engine.driver.history import History
from orchestrator.engine.driver.schedule import next_step
from orchestrator.errors import Refused
from orchestrator.journal import events
from tests.support.runs import READS, WRITES, in_memory

MODES = {"look": READS, "work": WRITES}


def side_by_side(tmp_path, **modes):
    return in_memory(tmp_path, MODES, {name: {"mode": mode} for name, mode in modes.items()})


def test_readers_go_together_and_a_writer_waits_for_them_all(tmp_path):
    run = side_by_side(tmp_path, a="look", w="work", b="look")
    assert next_step(run, [], []) == "a"
    assert next_step(run, ["a"], []) == next_step(run, [], ["a"]) == "b"
    run.enter("b")
    assert next_step(run, ["a", "b"], []) is None
    run.complete("a"), run.complete("b")
    assert next_step(run, [], []) == "w"


def test_nothing_starts_beside_a_writer_but_an_open_reader_ends_first(tmp_path):
    run = side_by_side(tmp_path, w="work", x="work", a="look")
    run.enter("x")
    assert (next_step(run, [], []), next_step(run, ["w"], [])) == ("w", None)
    run.enter("a")
    assert (next_step(run, [], []), next_step(run, ["a"], [])) == ("a", None)


class Record:
    """The part of a store that a history reads."""

    def __init__(self):
        self.history, self._events = History("r1"), []

    def events(self, run, after, routine):
        return self._events[after:]

    def add(self, draft):
        event = events.read_event(len(self._events) + 1, draft.type, "", "", draft.data, "", "")
        self._events.append(event)
        assert self.history.catch_up(self) == [event]
        return self.history

    def agent(self, step, problem=None):
        agent = {"step": step, "session": "s", "unit": None}
        assert step not in self.add(events.AgentStarted(**agent)).delivered
        assert list(self.history.unfinished) == ["s"]
        return self.add(events.AgentExited(**agent, problem=problem))

    def move(self, kind, source, target, reopened=()):
        fired = events.TransitionFired(kind=kind, source=source, target=target, reopened=reopened)
        return self.add(fired)


def test_a_step_is_delivered_only_while_its_last_agent_ended_well_on_this_unit():
    record = Record()
    assert (record.agent("a").delivered, record.history.unfinished) == ({"a"}, {})
    assert record.agent("a", "exited with code 1").delivered == set()
    record.agent("a")
    assert record.add(events.UnitFinished(step="a", unit="u")).delivered == set()


def test_rework_undoes_every_reopened_step_but_a_stale_review_only_itself():
    record = Record()
    for step in "abcd":
        record.agent(step)
    assert record.move("complete", "a", None).delivered == set("abcd")
    assert record.move("reopen", "d", "b", "bcd").delivered == set("acd")
    history = record.move("rework", "d", "c", "c")
    assert (history.delivered, history.sent_back_by) == ({"a"}, {"c": "d"})
    assert record.move("complete", "c", None).sent_back_by == {}


def test_options_are_kept_for_a_resume_and_damaged_ones_are_explained(tmp_path):
    folder, options = RunFolder(str(tmp_path), "r1"), Options(agent="codex", jobs=2)
    assert folder.options() == Options()
    with folder.held():
        folder.save(options)
        with pytest.raises(Refused, match="Another driver"), folder.held():
            pass
    assert folder.options() == options
    (folder.path / "options.json").write_text("{}")
    with pytest.raises(Refused, match="Delete it"):
        folder.options()


def test_last_words_leave_out_only_a_reply_that_carries_a_schema():
    def said(**error):
        reply = json.dumps(error, indent=2)
        return "\n".join(CommandAgent("").report(f"Trying\n{reply}\n", 0).last_words)

    assert said(code="invalid_artifact", schema={}) == "Trying"
    assert "invalid_artifact" in said(code="invalid_artifact")
    assert "schema" in said(code="other", schema={})


def run_process(tmp_path, script, log="log", timeout=60, stop=()):
    (tmp_path / "prompt").write_text("0123456789" * 3)
    ended = threading.Event()
    agent = process.AgentProcess(
        ["/bin/sh", "-c", script],
        cwd=str(tmp_path),
        env={**os.environ, process.SESSION: f"test:{tmp_path}"},
        prompt=tmp_path / "prompt",
        log=tmp_path / log,
        timeout=timeout,
        on_end=ended.set,
    )
    for why in stop:
        agent.stop(why)
    assert ended.wait(0 if stop else 60)
    return agent


@pytest.mark.parametrize(
    ("size", "kept"),
    [
        (4, "0123"),
        (6, "012345"),
        (10, "0123456789"),
        (13, "0123\n[3 bytes left out]\n789012"),
    ],
)
def test_a_log_keeps_the_start_and_the_end(tmp_path, monkeypatch, size, kept):
    for name, limit in [("LOG_HEAD", 4), ("LOG_TAIL", 6), ("MAX_OUTPUT", 13)]:
        monkeypatch.setattr(process, name, limit)
    script = f"for _ in $(seq {size}); do dd bs=1 count=1 2>/dev/null; done; exit 3"
    agent = run_process(tmp_path, script)
    assert Path(tmp_path, "log").read_text() == kept
    assert (agent.exit_code, agent.stopped, agent.output) == (3, None, kept[-6:])


@pytest.mark.parametrize(
    ("script", "options", "why"),
    [
        ("exec sleep 5", {"timeout": 0.01}, "timed out after 0.01s"),
        ("exec sleep 5", {"stop": ["first", "second"]}, "first"),
        ("true", {"log": "absent/log"}, "was stopped, as its log could not be written"),
        ("cat; exec sleep 5", {}, "was stopped for printing over"),
    ],
)
def test_a_stopped_agent_has_a_cause_and_no_exit_code(tmp_path, monkeypatch, script, options, why):
    monkeypatch.setattr(process, "MAX_OUTPUT", 20)
    agent = run_process(tmp_path, script, **options)
    assert agent.stopped.startswith(why) and agent.exit_code is None


def test_a_log_can_be_read_while_its_agent_works(tmp_path):
    script = (
        "printf Working; for _ in $(seq 600); do [ -s log ] && exit 0; sleep 0.05; done; exit 1"
    )
    assert run_process(tmp_path, script).exit_code == 0


def test_an_agent_ends_even_if_its_supervisor_is_killed_first(tmp_path):
    run_process(tmp_path, "exec > /dev/null 2>&1; kill -9 $PPID; exec sleep 30")
    environments = (p.info["environ"] or {} for p in psutil.process_iter(["environ"]))
    assert f"test:{tmp_path}" not in [each.get(process.SESSION) for each in environments]
