"""Large stores for the audit's benchmarks: copies of one real run, each of which verifies."""

import hashlib
import json
import os
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from orchestrator.audit.team import database
from orchestrator.audit.team import indexing as team_indexing
from orchestrator.engine.moves.statement import PAYLOAD_TYPE
from orchestrator.journal import indexing, signing
from orchestrator.journal.chain import GENESIS, Event, canonical
from orchestrator.journal.home import journal_path
from orchestrator.journal.store import Store
from tests.audit import runs
from tests.support.project import Project

PROJECTS = 100


def template_in(folder):
    """The events of a real run, whose work and seal are HEAD of `folder`/real."""
    folder.mkdir(parents=True)
    os.environ["MODEGATE_HOME"] = f"{folder}/signer"
    with Project(folder / "real") as project:
        runs.define(project)
        events = project.events(run=runs.finished(project))
        project.commit()
    return events


def copy_of(template, run, length, began, root, file, signer):
    """With its own id, chain and signatures, and allowed calls added to make up `length`.

    It changes `file` as well as calc.py, and leaves content of its own in calc.py.
    """
    call = next(event for event in template if event.type == "call.allowed")
    finish = template[-3]
    split, extra = min(finish.data["evidence"]) - 1, length - len(template)
    key, prev = signing.public_key(signer), GENESIS
    for seq, model in enumerate([*template[:split], *[call] * extra, *template[split:]], 1):
        data = dict(model.data)
        at = (began + timedelta(seconds=seq)).strftime("%Y-%m-%dT%H:%M:%S.000Z")
        if model is template[0]:
            data |= {"run": run, "root": root}
        elif model is finish:
            data["evidence"] = [number + extra for number in data["evidence"]]
        elif model.type == "change.noted":
            data |= {"files": [*data["files"], {**data["files"][0], "path": file}], "total": 2}
        elif model.type == "run.sealed":
            statement = signing.verify(data["envelope"], PAYLOAD_TYPE, key)
            stated = statement["predicate"]
            stated |= {"run": run, "time": at, "journal": {"seq": seq - 1, "hash": prev}}
            stated["patch"]["calc.py"][1] = f"100644 {hashlib.sha1(run.encode()).hexdigest()}"
            data["envelope"] = signing.sign(signer, PAYLOAD_TYPE, statement)
        elif model.type == "run.closed":
            claim = signing.head_claim(run, Event(seq, model.type, at, model.actor, data, prev))
            data["signature"] = signing.sign(signer, signing.HEAD_TYPE, claim)
        event = Event(seq, model.type, at, model.actor, data, prev)
        prev = event.hash
        yield event


def fill(place, template, number, length):
    """Makes a journal in `place`/home, and one project's clone in `place`/shop.

    Ten runs change each file in src/. The clone has its project's seals, a commit for each, then
    the real run's commit and an edit by hand.
    """
    signer = f"{place}/signer"
    store, seals = Store(str(place / "home")), {}
    store.execute("PRAGMA cache_size = -500000")
    with store.transaction():
        for index in range(number):
            run, root = os.urandom(6).hex(), f"/work/project{index % PROJECTS}"
            began = datetime.now(UTC) - timedelta(hours=number - index)
            file = f"src/file{index % max(number // 10, 1)}.py"
            for e in copy_of(template, run, length, began, root, file, signer):
                row = (run, e.seq, e.type, e.time, e.actor, canonical(e.data), e.prev, e.hash)
                store.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
                if e.type == "run.sealed" and index % PROJECTS == 0:
                    seals[run] = json.dumps(e.data["envelope"])
            store.execute(
                "INSERT INTO runs VALUES (?, ?, NULL, 'quick', ?, 'finished', ?, ?, ?, ?, ?, ?)",
                *(run, root, template[0].data["task"], '{"step":"judge"}'),
                *(began.strftime("%Y-%m-%dT%H:%M:%S.000Z"), e.time, e.time, e.seq, e.hash),
            )
    store.close()
    indexing.catch_up(store.home)
    os.symlink(Path(signer, "keys"), place / "home/keys")
    _clone(place / "real", place / "shop", seals)


def _clone(source, root, seals):
    def git(*arguments):
        person = ("-c", "user.name=A", "-c", "user.email=a@example.com")
        subprocess.run(["git", "-C", root, *person, *arguments], check=True, capture_output=True)

    root.mkdir()
    git("clone", source, ".")
    git("tag", "real")
    git("reset", "--hard", "HEAD~")
    (root / ".modegate/seals").mkdir(exist_ok=True)
    for run, seal in seals.items():
        (root / f".modegate/seals/{run}.json").write_text(seal)
        git("add", "-A")
        git("commit", "-m", "A seal")
    git("cherry-pick", "real")
    (root / "calc.py").write_text("by_hand = True\n")
    git("commit", "-am", "By hand")


def load(home, url):
    """Copies a journal to a team's store, without the checks that take most of a `sync`."""
    with database.connect(url) as team, closing(sqlite3.connect(journal_path(home))) as journal:
        database.set_up(team)
        team.execute("SET session_replication_role = replica")
        for table, rows in {
            "origins": "SELECT id, root, workflow, task, started, 'machine', 'owner' FROM runs",
            "events": "SELECT * FROM events",
            "heads": "SELECT id, seq, head, state, 'judge', updated, closed, closed FROM runs",
        }.items():
            with team.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in journal.execute(rows):
                    copy.write_row(row)
        team.execute("RESET session_replication_role")
        team.execute("ANALYZE")
        team_indexing.catch_up(team)
        team.execute("VACUUM ANALYZE")  # as autovacuum would have, in a store of this age
