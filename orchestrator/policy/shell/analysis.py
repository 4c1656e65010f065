"""The effects of a shell command, which are the effects of every part of it (G1).

A part that the analysis cannot understand counts as `shell.execute` or `shell.raw_eval`, and never
as a read.
"""

from __future__ import annotations

import os
import sys

from orchestrator.errors import BadInput
from orchestrator.policy.effects import RAW_EVAL, READ, Effect
from orchestrator.policy.shell.invocation import worktree
from orchestrator.policy.shell.syntax import MAX_BYTES, MAX_DEPTH, check_depth
from orchestrator.policy.shell.walker import Exhausted, Walker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

# Work is counted in characters handled. The budget grows linearly with the command's length.
_BASE_BUDGET = 500_000
_BUDGET_PER_CHARACTER = 16
_FRAMES_PER_LEVEL = 32


def may_be_zsh() -> bool:
    """Whether a host may run commands in zsh. Those that go by $SHELL fall back on zsh or bash."""
    chosen = [os.environ.get(name) for name in ("CLAUDE_CODE_SHELL", "SHELL")]
    names = {os.path.basename(path) for path in chosen if path}
    return bool(names - {"bash", "sh", "dash"}) if names else sys.platform == "darwin"


def analyse(
    command: str,
    cwd: str,
    taught: Mapping[str, Sequence[str]],
    project: str | None = None,
    *,
    any_shell: bool = False,
) -> list[Effect]:
    """The command's effects when run in `cwd`, in the order found. There is always at least one.

    `taught` maps a command's first words to its capabilities, and overrides the program table.
    `project` is the run's worktree, by default the one that `cwd` lies in. Where the shell may be
    zsh, the command has the effects of both readings, because some hosts always use bash.
    """
    encoded = command[: MAX_BYTES + 1].encode(errors="replace")
    if len(encoded) > MAX_BYTES:
        raise BadInput(
            "The shell command is longer than 1 MiB, which is the limit. "
            "Write long content with a file tool, and keep the command short."
        )
    text = encoded.decode().replace("\0", "")
    # Hosts differ in what they pass on for a NUL or a broken character.
    effects = [Effect(RAW_EVAL, text)] if text != command else []
    budget = _BASE_BUDGET + _BUDGET_PER_CHARACTER * len(command)
    words: dict[str, tuple[str, ...]] = {}
    for zsh in (False, True) if any_shell or may_be_zsh() else (False,):
        shell = Walker(cwd, project or worktree(cwd), taught, budget, zsh)
        shell.log.words = words
        effects += _walk(shell, text)
    for effect in effects:
        effect.words = words.get(effect.target or "", ())
    return list(dict.fromkeys(effects))


def _walk(shell: Walker, text: str) -> list[Effect]:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_PER_LEVEL * MAX_DEPTH))
    try:
        shell.script(text)
        shell.finish()
    except Exhausted:
        raise BadInput(
            "The shell command's loops and expansions repeat too much work to be checked, which "
            "is a limit. Split it into simpler commands."
        ) from None
    except RecursionError:
        check_depth(MAX_DEPTH + 1)
    return list(shell.log.effects) or [Effect(READ)]
