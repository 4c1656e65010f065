"""The hooks of pre-commit, which would otherwise change or refuse a commit after its seal."""

from collections.abc import Iterator

from orchestrator.gates.detect.found import Member
from orchestrator.gates.detect.layout import Layout
from orchestrator.gates.detect.python_tools import Tools

CONFIG = ".pre-commit-config.yaml"
# This hook is about where a commit goes. It says nothing of the files.
_ON_A_BRANCH = "no-commit-to-branch"


def find(layout: Layout) -> Iterator[Member]:
    if CONFIG not in layout.paths:
        return
    member = Member("", "pre-commit", (), "run `pre-commit install-hooks`")
    env = {"env": {"SKIP": _ON_A_BRANCH}} if _ON_A_BRANCH in layout.text("", CONFIG) else {}
    run = f"{Tools(layout, '').program('pre-commit')} run --files {{changed}}"
    member.lint("pre-commit", run, "if it runs", files=["**"], **env)
    yield member
