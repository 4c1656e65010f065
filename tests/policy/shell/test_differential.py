"""The analysis against real bash and zsh, and its parsers against each other."""

import random
import shutil

import pytest
import tree_sitter
import tree_sitter_bash
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.policy.shell.syntax import SIMPLE, bare
from orchestrator.policy.shell.tokens import Tokenizer
from tests.policy.shell.comparison import disagreement, run_reads
from tests.policy.shell.generator import command

pytestmark = pytest.mark.slow


def test_g1_what_is_judged_read_only_changes_nothing_under_bash(scratch):
    outcome = run_reads(scratch, count=300, seed=1)
    assert outcome.changed == []
    assert outcome.generated > 400


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_g1_what_is_judged_read_only_changes_nothing_under_zsh(scratch):
    assert run_reads(scratch, count=300, seed=1, shell="zsh").changed == []
    assert scratch.observe("cat =(touch made)", "zsh") == "writes"


def test_the_generator_does_produce_writes_and_the_scratch_repository_shows_them(scratch):
    source = random.Random(2)
    assert "writes" in {scratch.observe(command(source)) for _ in range(40)}


def test_the_fast_path_never_disagrees_with_the_full_parser():
    source = random.Random(3)
    assert [text for text in (command(source) for _ in range(3000)) if disagreement(text)] == []


PLAIN = st.lists(st.sampled_from(["ls", "-la", "a.py", "src/b", "--x=1", "12"]), max_size=3)
JOINED = st.tuples(st.sampled_from([";", " && ", "||", " | ", "\n", " & "]), PLAIN)


@settings(max_examples=200)
@given(st.lists(JOINED, max_size=5))
def test_plain_commands_have_the_words_that_tree_sitter_finds_in_the_raw_text(rest):
    text = "cat" + "".join(f"{operator}wc {' '.join(words)}" for operator, words in rest)
    ours = [[*map(bare, c.words)] for kind, c in Tokenizer(text).tokens() if kind == SIMPLE]
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    pending, theirs = [parser.parse(text.encode()).root_node], []
    while pending:
        node = pending.pop()
        if node.type == "command":
            theirs.append([child.text.decode() for child in node.children])
        else:
            pending += reversed(node.children)
    assert ours == theirs
