"""Coverage-guided fuzzing of the shell analysis. Nothing is run, only analysed.

    pip install atheris
    python -m benchmarks.fuzz_shell -max_total_time=300

It stops at a crash, or at text on which the fast path and tree-sitter disagree.
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["orchestrator"]):
    from orchestrator.errors import BadInput
    from orchestrator.policy.shell.analysis import analyse
    from orchestrator.policy.shell.programs import (  # noqa: F401 - else loaded uninstrumented
        awk,
        control,
        files,
        find,
        git,
        python,
        sed,
        shells,
    )
    from tests.policy.shell.comparison import disagreement
    from tests.policy.shell.scratch import DATA


def check(data, cwd):
    text = data.decode(errors="replace")
    assert not disagreement(text)
    try:
        effects = analyse(text, cwd, {"make deploy": ["deploy.production"]})
    except BadInput:
        return
    assert effects
    for effect in effects:
        assert "\0" not in str(effect)
        str(effect).encode(errors="surrogateescape")  # no mark for unknown text gets out


def main():
    with tempfile.TemporaryDirectory() as seeds, tempfile.TemporaryDirectory() as cwd:
        lines = (line for file in DATA.glob("*.jsonl") for line in file.read_text().splitlines())
        for number, line in enumerate(lines):
            Path(seeds, str(number)).write_text(json.loads(line)["command"])
        atheris.Setup([*sys.argv, "-timeout=10", seeds], lambda data: check(data, cwd))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
