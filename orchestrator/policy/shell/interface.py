"""The simulated shell, as expansions, builtins and programs see it.

They call back into `walker.Walker`, which imports them, so they name its type through this
protocol. Import this module under TYPE_CHECKING only, because the hook must not load `typing`.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

from orchestrator.policy.shell.effect_log import EffectLog
from orchestrator.policy.shell.patterns import Lister
from orchestrator.policy.shell.state import State
from orchestrator.policy.shell.syntax import Substitution


class Shell(Protocol):
    """To "run" something here is to log its effects. Nothing is really executed.

    A method that returns text returns what the command would print, as far as that is known.
    """

    log: EffectLog
    lister: Lister
    taught: Mapping[str, Sequence[str]]  # the config's `commands`
    project: str  # the top of the worktree that the run governs
    zsh: bool  # whether the text is read as zsh reads it, and not as bash does
    state: State
    stdin: str | None
    piped: bool  # whether the standard input comes from a pipe
    depth: int  # of nesting
    cd_failed: State | None  # the state that holds if the last `cd` found no folder
    jumped: State | None  # the merged states at each `break`, `continue` and `return`
    traps: list[tuple[str, State]]  # each trap's text, with the state in which it was set
    spells_subscript: bool  # some text contains `[$(`, which arithmetic would run as a command

    def spend(self, characters: int) -> None:
        """Counts work against the budget, and ends the analysis when the budget is used up."""

    def script(self, text: str) -> str:
        """Runs shell text in this shell."""

    def child_script(self, text: str, arguments: list[str], zsh: bool = False) -> None:
        """Runs shell text in a new shell."""

    def run_program(self, words: list[str]) -> str:
        """Runs a builtin or a program, even if a shell function has the same name."""

    def substitute(self, substitution: Substitution) -> str:
        """Runs the body of `$(...)` or `<(...)` in a subshell."""

    def arithmetic(self, expression: str) -> None:
        """Evaluates an arithmetic expression, which can assign variables and run commands."""

    def evaluates_unknown(self, text: str) -> None:
        """Logs `shell.raw_eval` for shell text that the analysis cannot follow."""
