"""Two comparisons of the analysis. The tests run them briefly, and the benchmarks at length."""

import os
import random
from dataclasses import dataclass, field
from unittest.mock import patch

from orchestrator.errors import BadInput
from orchestrator.policy.shell import grammar
from orchestrator.policy.shell.analysis import analyse
from orchestrator.policy.shell.syntax import Unreadable
from orchestrator.policy.shell.tokens import Tokenizer
from tests.policy.shell.generator import command
from tests.policy.shell.scratch import only_reads


@dataclass
class Outcome:
    generated: int = 0
    ran: int = 0
    changed: list = field(default_factory=list)


def run_reads(scratch, count, seed, shell="bash"):
    """Generates distinct commands until `count` were judged read-only, and runs those."""
    source, outcome, seen = random.Random(seed), Outcome(), set()
    while outcome.ran < count:
        text = command(source, shell)
        if text in seen:
            continue
        seen.add(text)
        outcome.generated += 1
        with patch.dict(os.environ, SHELL=shell, CLAUDE_CODE_SHELL=""):
            effects = analyse(text, str(scratch.repo), {})
        if only_reads(effects):
            outcome.ran += 1
            if scratch.observe(text, shell) in ("writes", "pushes"):
                outcome.changed.append(text)
    return outcome


def disagreement(text):
    """Whether the fast path builds a tree that tree-sitter does not."""
    try:
        tokens = Tokenizer(text).tokens()
        fast = grammar.fast_path(tokens)
    except (Unreadable, BadInput):
        return False
    try:
        return fast is not None and _shape(fast) != _shape(grammar.full_parse(tokens))
    except Unreadable:
        return True


def _shape(node):
    if hasattr(node, "children"):
        return node.kind, node.operators, [_shape(child) for child in node.children]
    return id(node)
