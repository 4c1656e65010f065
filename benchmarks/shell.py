"""Measures the shell analysis. Run from the top of the repository:

python -m benchmarks.shell corpus          commands labelled by what they did under bash
python -m benchmarks.shell differential    20,000 generated reads, run under bash or `--shell zsh`
python -m benchmarks.shell scaling         time against length, and at the limits
"""

import argparse
import collections
import json
import statistics
import tempfile
import time

from orchestrator.errors import BadInput
from orchestrator.policy.shell.analysis import analyse
from orchestrator.policy.shell.syntax import MAX_BYTES
from tests.policy.shell.comparison import run_reads
from tests.policy.shell.scratch import DATA, Scratch, only_reads, stops_a_push

# What comes first, what repeats, and what comes last.
SHAPES = {
    "one long word": ("echo ", "a", ""),
    "many arguments": ("ls", " src/a.py", ""),
    "many files": ("cat", " src/a.py", ""),
    "list": ("", "ls src; ", ""),
    "and-list": ("", "ls src && ", "ls"),
    "pipeline": ("", "head -1 | ", "wc"),
    "substitutions": ("echo", ' "$(pwd)"', ""),
    "heredoc": ("cat <<E\n", "some $HOME text\n", "E"),
    "many heredocs": ("", "cat <<'E'\nx\nE\n", ""),
    "conditionals": ("", "if true; then ls; fi\n", ""),
    "and-list in a group": ("{ ", "ls src && ", "ls; }"),
    "pipeline in a group": ("{ ", "head -1 | ", "wc; }"),
    "assignments": ("", "a=b; ", ""),
    "sed script": ("sed '", "s/a/b/;", "'"),
    "awk program": ("awk '", "{print $1}", "'"),
    "patch": ("patch -p1 <<'E'\n", "--- a/x.py\n+++ b/x.py\n", "E"),
    "inline code": ("python -c '", 'os.system("git x/y ");', "'"),
}
PAST_LIMITS = {
    "over 1 MiB": "echo " + "a" * MAX_BYTES,
    "substitutions 100,000 deep": "echo " + "$(" * 100_000 + ")" * 100_000,
    "groups 100,000 deep": "{ " * 100_000 + "ls" + "; }" * 100_000,
}


def milliseconds(command, cwd):
    started = time.process_time()
    try:
        analyse(command, cwd, {})
        note = ""
    except BadInput:
        note = " refused"
    return (time.process_time() - started) * 1000, note


def corpus(scratch, _):
    for file in sorted(DATA.glob("*.jsonl")):
        totals, passed, times = collections.Counter(), collections.Counter(), []
        for line in file.read_text().splitlines():
            command, observed = json.loads(line).values()
            effects = analyse(command, str(scratch.repo), {})
            times.append(milliseconds(command, str(scratch.repo))[0])
            totals[observed] += 1
            passed[observed] += (
                not stops_a_push(effects) if observed == "pushes" else only_reads(effects)
            )
        counts = ", ".join(f"{passed[kind]} of {totals[kind]} {kind} pass" for kind in totals)
        print(f"{file.name}: {counts}; median {statistics.median(times):.2f} ms")


def differential(scratch, options):
    outcome = run_reads(scratch, options.count, options.seed, options.shell)
    print(f"{outcome.generated} generated, {outcome.ran} judged read-only and run")
    print(f"{len(outcome.changed)} changed something", *map(repr, outcome.changed), sep="\n")
    raise SystemExit(bool(outcome.changed))


def scaling(scratch, _):
    sizes = (MAX_BYTES // 64, MAX_BYTES // 8, MAX_BYTES)
    print(f"{'CPU ms':<22}", *(f"{size // 1024:>6} KiB" for size in sizes))
    for name, (first, unit, last) in SHAPES.items():
        commands = (first + unit * ((size - 32) // len(unit)) + last for size in sizes)
        results = (milliseconds(command, str(scratch.repo)) for command in commands)
        print(f"{name:<22}", *(f"{taken:>10.0f}{note}" for taken, note in results), flush=True)
    for name, command in PAST_LIMITS.items():
        print("{}: {:.1f} ms{}".format(name, *milliseconds(command, str(scratch.repo))))


def main():
    measurements = {function.__name__: function for function in (corpus, differential, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurement", choices=measurements)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shell", choices=("bash", "zsh"), default="bash")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measurements[options.measurement](Scratch(folder), options)


if __name__ == "__main__":
    main()
