"""Times the run list and a run page, and weighs `verify` and `export`, on a large store.

    python -m benchmarks.audit [--postgres]

The store has 10,000 runs of 100 events: copies of one real run, each with its own id, chain and
signatures. A second store has one run of 1,000,000 events, which only streaming can handle.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil

from orchestrator.engine.moves.statement import PAYLOAD_TYPE
from orchestrator.journal import signing
from orchestrator.journal.chain import GENESIS, Event, canonical
from orchestrator.journal.store import Store
from tests.audit import runs
from tests.support.browser import serving
from tests.support.postgres import Postgres, sql
from tests.support.project import Project

RUNS, EVENTS = 10_000, 1_000_000
MODEGATE = [sys.executable, "-m", "orchestrator"]
REPEATS = 15


def copy_of(template, run, length, began, home):
    """The template's events, with allowed calls added before its last gates to make up `length`."""
    call = next(event for event in template if event.type == "call.allowed")
    finish = template[-3]
    split, extra = min(finish.data["evidence"]) - 1, length - len(template)
    key, prev = signing.public_key(home), GENESIS
    for seq, model in enumerate([*template[:split], *[call] * extra, *template[split:]], 1):
        data = dict(model.data)
        at = (began + timedelta(seconds=seq)).strftime("%Y-%m-%dT%H:%M:%S.000Z")
        if model is template[0]:
            data["run"] = run
        elif model is finish:
            data["evidence"] = [number + extra for number in data["evidence"]]
        elif model.type == "run.sealed":
            statement = signing.verify(data["envelope"], PAYLOAD_TYPE, key)
            statement["predicate"] |= {"run": run, "journal": {"seq": seq - 1, "hash": prev}}
            data["envelope"] = signing.sign(home, PAYLOAD_TYPE, statement)
        elif model.type == "run.closed":
            claim = signing.head_claim(run, Event(seq, model.type, at, model.actor, data, prev))
            data["signature"] = signing.sign(home, signing.HEAD_TYPE, claim)
        event = Event(seq, model.type, at, model.actor, data, prev)
        prev = event.hash
        yield event


def fill(home, template, number, length, signer):
    """Returns the last run's id."""
    os.environ["MODEGATE_HOME"] = home
    store, start = Store(home), template[0].data
    with store.transaction():
        for index in range(number):
            run, began = (
                os.urandom(6).hex(),
                datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=index),
            )
            for e in copy_of(template, run, length, began, signer):
                row = (run, e.seq, e.type, e.time, e.actor, canonical(e.data), e.prev, e.hash)
                store.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
            store.execute(
                "INSERT INTO runs VALUES (?, ?, NULL, 'quick', ?, 'finished', ?, ?, ?, ?, ?, ?)",
                *(run, start["root"], start["task"], '{"step":"judge"}'),
                *(began.strftime("%Y-%m-%dT%H:%M:%S.000Z"), e.time, e.time, e.seq, e.hash),
            )
    store.close()
    os.symlink(Path(signer, "keys"), Path(home, "keys"))
    return run


def time_pages(pages, store=None):
    opener = build_opener(ProxyHandler({}))
    with serving(store) as access:
        address, _, token = access.link.partition("?")
        for name, (path, query) in pages.items():
            times = []
            for _ in range(REPEATS + 1):  # the first also compiles the templates
                began = time.perf_counter()
                opener.open(f"{address}{path}?{token}&{query}").read()
                times.append(1000 * (time.perf_counter() - began))
            first, *rest = times
            middle, worst = statistics.median(rest), max(rest)
            print(f"  {name:<28}{middle:5.0f} ms median, {worst:.0f} worst, {first:.0f} first")


def weigh(name, *arguments):
    """Peak memory is sampled, as the kernel's own figure would count this process's at the fork."""
    began, peak = time.perf_counter(), 0
    with subprocess.Popen([*MODEGATE, *arguments], stdout=subprocess.DEVNULL) as child:
        process = psutil.Process(child.pid)
        while child.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    assert child.returncode == 0, name
    print(f"  {name:<28}{peak / 1e6:5.0f} MB peak, {time.perf_counter() - began:.1f} s")


def measure(run, folder, store=None):
    pages = {"run list": ("", ""), "run list, by actor": ("", "actor=reviewer")}
    time_pages({**pages, "run page": (f"runs/{run}", "")}, store)
    where, file = ["--store", store] if store else [], f"{folder}/run.jsonl"
    weigh("verify", "verify", run, *where)
    weigh("export", "export", run, "--output", file, *where)
    weigh("verify --file", "verify", "--file", file)
    weigh("runs --figures", "runs", "--figures", *where)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="also sync, and read it back")
    postgres = parser.parse_args().postgres
    with tempfile.TemporaryDirectory() as folder:
        signer = os.environ["MODEGATE_HOME"] = f"{folder}/first"
        with Project(Path(folder, "shop")) as project:
            runs.define(project)
            template = project.events(run=runs.finished(project))
        for number in (RUNS, 1):
            run = fill(f"{folder}/{number}", template, number, EVENTS // number, signer)
            print(f"SQLite, {number:,} x {EVENTS // number:,} events")
            measure(run, folder)
            if postgres:
                with Postgres() as server:
                    url = server.url(server.new_database())
                    print("PostgreSQL, the same")
                    weigh("sync", "sync", "--to", url)
                    sql(url, "VACUUM ANALYZE")  # as autovacuum would have, in a store of this age
                    measure(run, folder, url)


if __name__ == "__main__":
    main()
