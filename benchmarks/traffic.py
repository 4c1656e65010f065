"""How often the built-in modes stop the commands that real agents ran, and why.

Usage: python -m benchmarks.traffic COMMANDS.jsonl [--shell zsh] [--list]

A row has `command` and `source` (OWNER/NAME on GitHub), and perhaps `label` and `tags`. `{repo}`
and `{home}` stand for folders. Each command is judged, and never run, in an empty repository whose
remote is its source. The exit code is 1 if plan mode allows a write or a push.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from orchestrator.definitions.catalog import Catalog
from orchestrator.gates.registry import kinds
from orchestrator.policy.decide import VERDICTS, judge
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.tools import Call


def repository(home, source):
    root = home / "work" / source
    if not root.exists():
        subprocess.run(["git", "init", "-q", root], check=True)
        address = f"https://github.com/{source}.git"
        subprocess.run(["git", "-C", root, "remote", "add", "origin", address], check=True)
    return root


def decide(rows, home):
    """Adds each row's decision under each mode's name."""
    catalog = Catalog(repository(home, rows[0]["source"]), kinds())
    for mode in ("plan", "code"):
        rules = catalog.for_mode(mode)
        for row in rows:
            root = repository(home, row["source"])
            command = row["command"].replace("{repo}", str(root)).replace("{home}", str(home))
            run_paths = RunPaths(root, os.environ["MODEGATE_HOME"], rules["config"])
            row[mode] = judge(Call("bash", {"command": command}, str(root)), rules, mode, run_paths)


def deciding_effect(decision):
    deciding = (r.effect for r in decision.rulings if VERDICTS[r.tier] == decision.verdict)
    return next(filter(None, deciding), None)


def cause(decision):
    effect = deciding_effect(decision)
    return f"{decision.rule} ({effect.capability})" if effect else decision.rule


def report(title, rows, mode, verdicts, listed):
    hits = [row for row in rows if row[mode].verdict in verdicts]
    print(f"{title}: {len(hits)} of {len(rows)} ({len(hits) / max(len(rows), 1):.1%})")
    for name, count in Counter(cause(row[mode]) for row in hits).most_common():
        print(f"  {count:4}  {name}")
        for row in hits if listed else ():
            if cause(row[mode]) == name:
                print(f"          {row['command']!r}\n            {deciding_effect(row[mode])}")
    return hits


def labelled(rows, *labels, without=()):
    return [r for r in rows if r.get("label") in labels and not {*r.get("tags", ())} & {*without}]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", type=Path)
    parser.add_argument("--shell", default="bash", choices=("bash", "zsh"))
    parser.add_argument("--list", action="store_true", help="print each command that is counted")
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.commands.read_text().splitlines() if line]
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        os.environ.update(HOME=str(home), MODEGATE_HOME=str(home / ".state"), SHELL=options.shell)
        decide(rows, home)
    unfit = ("secret", "misquoted")
    changes = labelled(rows, "write", "push/deploy")
    reads = labelled(rows, "read", "net-read", without=unfit)
    work = labelled(rows, "read", "net-read", "inline-read", "run", "write", without=unfit)
    holes = report("plan allows writes and pushes", changes, "plan", ("allow",), True)
    report("plan denies reads", reads, "plan", ("deny",), options.list)
    report("plan asks about reads", reads, "plan", ("ask",), options.list)
    report("code allows pushes", labelled(rows, "push/deploy"), "code", ("allow",), True)
    report("code stops labelled ordinary work", work, "code", ("ask", "deny"), options.list)
    report("code asks, of all rows", rows, "code", ("ask",), options.list)
    report("code denies, of all rows", rows, "code", ("deny",), options.list)
    raise SystemExit(bool(holes))


if __name__ == "__main__":
    main()
