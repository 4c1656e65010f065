"""Real runs for the audit's tests, and the forger's tools."""

import json
import sqlite3
from contextlib import closing, contextmanager

from orchestrator.journal import signing
from orchestrator.journal.chain import GENESIS, Event, canonical
from orchestrator.journal.home import journal_path, state_home
from tests.support.project import APPROVE, PLAN, cli, code_of, ok

HOSTILE = '<img src=x onerror="window.hacked=1"></pre><script>window.hacked=1</script>\x1b[2J\u202e'
GOOD, BAD = "def add(a, b):\n    return a + b\n", "def add(a, b):\n    return a - b\n"
_CHECK = "grep -q 'a + b' calc.py || { echo 'add does not add'; exit 1; }"
_READ_ONLY = {"safe": ["filesystem.read"]}
MODES = {
    "think": {
        "tools": _READ_ONLY,
        "verify": ["plan", "approval"],
        "allowed_transitions": ["build"],
    },
    "build": {
        "tools": {"safe": ["filesystem.read", "filesystem.write"], "confirm": ["shell.execute"]},
        "verify": ["adds"],
        "allowed_transitions": ["judge", "poke", "think"],
        "detours": ["poke"],
    },
    "poke": {"tools": {"safe": ["filesystem.write"]}, "verify": ["adds"]},
    "judge": {"tools": _READ_ONLY, "verify": ["verdict", "seal"], "allowed_transitions": ["build"]},
}
STEPS = {"think": {}, "build": {"needs": ["think"]}, "judge": {"needs": ["build"]}}


def define(project):
    """The workflow `quick`, whose gates take milliseconds."""
    workflow = {"description": "Think, build, judge", "max_rework": 1, "steps": STEPS}
    project.define(MODES, {"quick": workflow}, {"gates": {"adds": {"run": _CHECK}}})


def waiting(project, task="Add double"):
    """A run that was denied a write, and whose plan waits for a person."""
    run = project.start("quick", task)
    assert project.agent.decide("write_file", {"file_path": "calc.py"}).verdict == "deny"
    ok(project.agent.mode("submit", name="plan", artifact=PLAN))
    assert code_of(project.agent.mode("set", name="build")) == "approval_required"
    return run


def held(project, task="Add double"):
    """The same, approved, and then held by a failing gate."""
    run = waiting(project, task)
    project.approve()
    ok(project.agent.mode("set", name="build"))
    project.edit({"calc.py": BAD})
    assert code_of(project.agent.mode("set", name="judge")) == "verification_failed"
    return run


def finished(project, task="Add double", said="It subtracts"):
    """The same, fixed, sent back by a review that `said` something, and then sealed."""
    run = held(project, task)
    project.edit({"calc.py": GOOD + f"# {run}\n"})
    ok(project.agent.mode("set", name="judge"))
    finding = {"id": "f1", "severity": "major", "path": "calc.py", "line": 2, "message": said}
    changes = {"verdict": "request_changes", "summary": "Not yet", "findings": [finding]}
    ok(project.reviewer.mode("submit", name="verdict", artifact=changes))
    ok(project.agent.mode("set", name="build"))
    project.edit({"calc.py": GOOD + f"# {run} again\n"})
    ok(project.agent.mode("set", name="judge"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("clear"))
    return run


def waived(project, task="Skip the check"):
    run = held(project, task)
    project.waive("adds", "It is meant to subtract")
    project.abort()
    return run


def exported(run):
    return [json.loads(line) for line in cli("export", run).out.splitlines()]


def saved(folder, lines):
    file = folder / "run.jsonl"
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file


def rechained(lines, signer=None):
    """Every number and hash made right again, and with `signer`'s state folder, the signature."""
    moved = {line["seq"]: seq for seq, line in enumerate(lines, 1)}
    prev, result = GENESIS, []
    for seq, line in enumerate(lines, 1):
        data = dict(line["data"])
        if "evidence" in data:
            data["evidence"] = [moved[old] for old in data["evidence"] if old in moved]
        if "request" in data:
            data["request"] = moved.get(data["request"], 0)
        if "plan" in data:
            data["plan"] = {**data["plan"], "seq": moved.get(data["plan"]["seq"], 0)}
        if signer and "signature" in data:
            data["key"] = signing.public_key(signer)
            draft = Event(seq, line["type"], line["time"], line["actor"], data, prev)
            claim = signing.head_claim(lines[0]["data"]["run"], draft)
            data["signature"] = signing.sign(signer, signing.HEAD_TYPE, claim)
        result.append(Event(seq, line["type"], line["time"], line["actor"], data, prev).to_json())
        prev = result[-1]["hash"]
    return result


@contextmanager
def _unlocked_journal():
    with closing(sqlite3.connect(journal_path(state_home()))) as db, db:
        db.execute("DROP TRIGGER IF EXISTS no_edits")
        db.execute("DROP TRIGGER IF EXISTS no_removals")
        yield db


def tamper(statement):
    """Changes the journal as someone with the file could."""
    with _unlocked_journal() as db:
        db.execute(statement)


def rewrite(run, lines):
    rows = ([run, *{**line, "data": canonical(line["data"])}.values()] for line in lines)
    with _unlocked_journal() as db:
        db.execute("DELETE FROM events WHERE run = ?", [run])
        db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        head = (len(lines), lines[-1]["hash"], run)
        db.execute("UPDATE runs SET seq = ?, head = ? WHERE id = ?", head)
