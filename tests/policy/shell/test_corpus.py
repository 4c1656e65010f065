"""Commands labelled by what they did under bash."""

import json

import pytest

from orchestrator.policy.shell.analysis import analyse
from tests.policy.shell.scratch import DATA, only_reads, stops_a_push

# These changed nothing, but they use the network or run code that could do anything.
REFUSED_READS = {
    "git push --dry-run origin main",
    "git fetch --dry-run",
    "make -n",
    "python3 -c 'print(1 + 1)'",
    "perl -ne 'print if /one/' notes.txt",
    # Arithmetic on a file's text runs any `a[$(...)]` in it.
    's=0; while IFS=, read -r n v; do [ "$n" = name ] || s=$((s+v)); done < data.csv; echo $s',
    # It makes a folder in .git for a moment.
    "git log --remerge-diff -1",
    # Text that is not known in advance could be a flag, or a sed command, that writes.
    "git branch -a | grep -v HEAD | sed 's/^[* ]*//' | "
    'while read b; do git log -1 --format="%cr $b" "$b"; done',
    'sed "s/one/$(whoami)/" notes.txt',
    "git log --format='%h %s' | "
    'while read h s; do echo "$s: $(git show --stat --format= $h | tail -1)"; done',
    'grep -n def src/app.py | while IFS=: read n _; do sed -n "$n,$((n+1))p" src/app.py; done',
}


@pytest.fixture
def judged(scratch):
    def judged(observed):
        lines = (line for file in DATA.glob("*.jsonl") for line in file.read_text().splitlines())
        commands = [
            case["command"] for case in map(json.loads, lines) if case["observed"] == observed
        ]
        assert len(commands) > 50
        return {command: analyse(command, str(scratch.repo), {}) for command in commands}

    return judged


@pytest.mark.parametrize("observed", ["writes", "pushes"])
def test_g1_nothing_that_changed_something_is_a_read(judged, observed):
    assert [command for command, effects in judged(observed).items() if only_reads(effects)] == []


def test_g1_no_push_gets_past_code_mode(judged):
    assert [c for c, effects in judged("pushes").items() if not stops_a_push(effects)] == []


def test_reads_are_recognised(judged):
    assert {c for c, effects in judged("reads").items() if not only_reads(effects)} == REFUSED_READS
