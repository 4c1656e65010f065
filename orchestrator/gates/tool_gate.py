"""What the kinds that run a command share: its folder, its variables, and when it applies."""

import posixpath
import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from orchestrator.gates.commands.installed import missing_program
from orchestrator.gates.environment import locks
from orchestrator.gates.protocol import CannotCheck, Context, Gate, Options, Result
from orchestrator.gates.wording import few
from orchestrator.policy.patterns import has_wildcard, matches, names_in, reaches_below


def _inside(folder: str) -> str:
    folder = posixpath.normpath(folder)
    if "\\" in folder or "\0" in folder:
        raise ValueError("write / between the folders of 'cwd'")
    if folder.startswith(("/", "~")) or folder.split("/")[0] == "..":
        raise ValueError("'cwd' is a folder of the repository; give it relative to the root")
    return folder


def _from_the_root(pattern: str) -> str:
    """A pattern that can match no change would turn the gate off for good."""
    if pattern.startswith(("/", "~")) or ".." in pattern.split("/"):
        raise ValueError(f"write '{pattern}' relative to the repository's root, as in 'api/**'")
    return pattern


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f"'{name}' is not the name of a variable; use letters, digits and '_'")
    if name in ("MODEGATE_SESSION", "MODEGATE_HOME"):
        raise ValueError(f"Modegate sets {name} itself; remove it")
    return name


def _as_text(value: Any) -> Any:
    """A whole number or a boolean reads as it was written. `3.10` would not, so it needs quotes."""
    return str(value).lower() if isinstance(value, int) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Name = Annotated[str, AfterValidator(_variable)]
_Value = Annotated[str, BeforeValidator(_as_text, str | int | bool)]
_Pattern = Annotated[str, AfterValidator(_from_the_root)]
_Patterns = Annotated[
    list[_Pattern], Field(min_length=1), BeforeValidator(_as_list, list[str] | str)
]


class ToolOptions(Options):
    cwd: Annotated[str, AfterValidator(_inside)] = Field(".", description="The folder to run in")
    paths: _Patterns = Field([], description="It applies only if the change touches one of these")
    env: dict[_Name, _Value] = Field({}, description="Variables to add")

    def applies(self, context: Context) -> bool:
        if not self.paths:
            return True
        if not context.tree:
            raise CannotCheck("`paths` needs a git repository; run `git init` here")
        changes = context.worktree.changes(context.base_tree, context.tree)
        return any(map(self.watches, changes)) and not self.is_removed(context)

    def is_removed(self, context: Context) -> bool:
        """Whether what the gate checks is gone. Of a command of any sort, that cannot be known."""
        return False

    def watches(self, path: str) -> bool:
        return not self.paths or any(matches(pattern, path) for pattern in self.paths)

    def may_watch(self, planned: str) -> bool:
        """Whether a change to what a plan's pattern covers could make the gate apply."""
        start = "/".join(takewhile(lambda name: not has_wildcard(name), names_in(planned)))
        return not self.paths or any(reaches_below(pattern, start) for pattern in self.paths)

    def owns(self, path: str) -> bool:
        """Whether a file is this gate's to judge: in its folder, and among its `paths`."""
        return (self.cwd == "." or path.startswith(f"{self.cwd}/")) and self.watches(path)

    def relative(self, path: str) -> str:
        """A file that the gate owns, as its command names it."""
        return path.removeprefix(f"{self.cwd}/")

    def folder(self, root: Path) -> Path:
        if not (root / self.cwd).is_dir():
            raise CannotCheck(self._no_folder())
        return root / self.cwd

    def missing(self, root: Path, command: str) -> str | None:
        """An obstacle, if the folder or the command's program is plainly not there."""
        if not (root / self.cwd).is_dir():
            return None if self.paths else self._no_folder()  # the change may be what creates it
        finds_its_own = any(name.endswith("PATH") for name in self.env)
        return None if finds_its_own else missing_program(root / self.cwd, command)

    def _no_folder(self) -> str:
        return f"there is no folder {self.cwd}; restore it, or correct the gate's `cwd`"


ToolOptionsT = TypeVar("ToolOptionsT", bound=ToolOptions)


class ToolGate(Gate[ToolOptionsT]):
    """A kind that runs a command. It defines `examine`, which is called only where it applies."""

    slow = True
    # Whether its command uses the project's installed packages even if it does not say so.
    runs_the_code: ClassVar[bool] = False
    # Whether it defines `run_ahead`, and its baseline too can be run ahead of its turn.
    shares_executions: ClassVar[bool] = False

    def check(self, context: Context) -> Result:
        if not self.options.applies(context):
            return self.pass_by(context)
        try:
            result = self.examine(context)
        except CannotCheck:
            self._in_locked_environment(context)  # if it is not, that is the likely cause
            raise
        if not (older := self._in_locked_environment(context)):
            return result
        summary = f"{result.summary}, in a stale environment"
        return replace(result, summary=summary, details=[*result.details, *older])

    def stale(self, context: Context) -> list[locks.Stale]:
        options, command = self.options, getattr(self.options, "run", None)
        if not (command and context.tree):
            return []
        return locks.stale(context, options.cwd, command, options.env, guess=self.runs_the_code)

    def _in_locked_environment(self, context: Context) -> list[str]:
        """Asked after the command, which may install what it needs, as `uv run` does (G10).

        Returns what was stale before the run, which is told and does not block.
        """
        stale = self.stale(context)
        if blocking := [each for each in stale if each.by_change]:
            raise CannotCheck(f"{blocking[0]}, then verify again")
        return [f"{each}" for each in stale]

    def run_ahead(self, context: Context) -> None:
        """Runs, through `context.once`, the commands that `examine` will ask for."""

    def only_reads(self, context: Context) -> bool:
        """Whether its command may run while the next gate's does."""
        return bool(getattr(self.options, "parallel", None))

    def examine(self, context: Context) -> Result:
        raise NotImplementedError

    def pass_by(self, context: Context) -> Result:
        watched = ", ".join(few(self.options.paths, 5))
        summary = f"not applicable: the change touches nothing in {watched}"
        if self.options.is_removed(context):
            summary = f"not applicable: the change removes {self.options.cwd}"
        return Result("passed", summary, facts={"applies": False})
