"""One execution serves every gate that asks for the same command on the same files."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from orchestrator.errors import CannotCheck
from orchestrator.gates.commands.execution import Execution, Recipe
from orchestrator.gates.environment import stamps
from orchestrator.gates.environment.variables import Variables
from orchestrator.gates.reuse.shelf import Shelf
from orchestrator.journal.chain import digest
from orchestrator.worktree.tree import Worktree


@dataclass
class _Made:
    recipe: Recipe
    outcome: Execution | CannotCheck
    stamp: str | None = None


class Executions:
    """Those of one round of checks. What its gates accept goes on the shelf, for later rounds."""

    def __init__(self, worktree: Worktree, home: str, run: str, variables: Variables) -> None:
        self._worktree, self._run, self._variables = worktree, run, variables
        self._home = home
        self._made: dict[str, _Made] = {}
        self._users: dict[str, set[str]] = defaultdict(set)
        self._ignored: dict[str, str | None] = {}  # by tree, since a command last ran

    @cached_property
    def _shelf(self) -> Shelf:
        return Shelf(self._home, self._variables.secrets)

    def once(
        self, gate: str, offline: bool, recipe: Recipe, execute: Callable[[], Execution]
    ) -> Execution:
        key = digest([str(self._worktree.root), offline, recipe.key])
        self._users[key].add(gate)
        if key not in self._made:
            try:
                self._made[key] = _Made(recipe, self._recalled(key, recipe) or execute())
            except CannotCheck as error:
                self._made[key] = _Made(recipe, error)
        if isinstance(outcome := self._made[key].outcome, CannotCheck):
            raise outcome
        if not outcome.run:
            self._ignored.clear()
        return outcome

    def recalled_from(self, gate: str) -> set[str]:
        """The runs that shelved the executions which this gate was given."""
        made = (self._made[key].outcome for key in self._made if gate in self._users[key])
        return {each.run for each in made if isinstance(each, Execution) and each.run}

    def earlier_runs(self, gate: str) -> list[str]:
        return sorted(self.recalled_from(gate) - {self._run})

    def stamp(self) -> None:
        """Call it when commands have ended, while the files around them are as they left them."""
        self._ignored.clear()
        for made in self._made.values():
            is_new = isinstance(made.outcome, Execution) and not made.outcome.run
            if is_new and made.stamp is None:
                made.stamp = self._stamp(made.recipe) or ""

    def forget(self, gates: Collection[str]) -> None:
        """These gates' commands really run when they are next asked for."""
        for key in [key for key, users in self._users.items() if not users.isdisjoint(gates)]:
            self._made.pop(key, None)
            self._shelf.drop(key)
            del self._users[key]

    def keep(self, passed: Collection[str]) -> None:
        """Shelves what a passing gate used, and any other clean execution, such as a baseline.

        A failure that no gate has accepted may be chance, and must not become a lasting excuse.
        """
        for key, made in self._made.items():
            if made.stamp and isinstance(outcome := made.outcome, Execution):
                if not outcome.exit_code or not self._users[key].isdisjoint(passed):
                    self._shelf.put(key, made.stamp, self._run, outcome)
                made.stamp = ""

    def _recalled(self, key: str, recipe: Recipe) -> Execution | None:
        kept = self._shelf.take(key) if recipe.installed else None
        return kept[1] if kept and kept[0] == self._stamp(recipe) else None

    def _stamp(self, recipe: Recipe) -> str | None:
        if not recipe.installed:
            return None
        root = self._worktree.root
        if (ignored := self._ignored.get(recipe.tree)) is None:
            ignored = stamps.of_ignored_files(root, self._worktree.entries(recipe.tree))
            self._ignored[recipe.tree] = ignored
        return ignored and digest([ignored, recipe.installed(), self._variables.telling])
