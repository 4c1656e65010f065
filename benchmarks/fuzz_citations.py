"""Fuzzes the citations gate, which reads free text from an agent.

Usage: python benchmarks/fuzz_citations.py -max_total_time=60 -timeout=5  (needs atheris)

For any text, the gate must give a result, and a false citation on a line of its own must fail it.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["orchestrator.gates"]):
    from orchestrator.gates.kinds.citations.gate import CitationsGate

from orchestrator.definitions.catalog import Catalog
from orchestrator.gates.commands.process import Runner
from orchestrator.gates.protocol import Context, Options
from orchestrator.gates.registry import kinds
from orchestrator.worktree.tree import Worktree

PIECES = (
    *("src/a.py", "a.py", "src", "total", "Cart.total", "../", "/", "~", "file://", "%00", "$"),
    *("`", "```", "\n", " ", ":", "::", "#L", "-", ",", ".", "(", ")", "[", "](", "'s", "1", "99"),
    *(" in ", " is defined in ", " defines ", "line ", " of ", "no ", " does not exist", "\ud800"),
    *(" or ", ", ", " with a ", " L"),
)


def answer(data: bytes) -> str:
    """Low bytes stand for pieces of citations, so that the fuzzer gets past the first pattern."""
    return "".join(
        PIECES[b // 2] if b < 2 * len(PIECES) else chr(b - 2 * len(PIECES)) for b in data
    )


def main(root: Path) -> None:
    (root / "src").mkdir(parents=True)
    (root / "src/a.py").write_text("class Cart:\n    def total(self): ...\n")
    os.environ["PATH"] = ""  # with neither git nor ctags to start, far more texts are tried
    worktree = Worktree(root, root.parent / "scratch")
    config = Catalog(root, kinds()).config()
    context = Context(root, config, Runner(root), worktree, tree="", base_tree="", entry_tree="")
    gate = CitationsGate("citations", Options())

    def check(data: bytes) -> None:
        result = gate.check(replace(context, message=f"{answer(data)}\nSee src/ghost.py:3."))
        assert result.status == "failed" and result.facts["false"], answer(data)

    atheris.Setup(sys.argv, check)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "repository"))
