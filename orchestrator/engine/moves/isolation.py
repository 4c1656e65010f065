"""Runs a round's commands without the files that a commit would lack, and says which (G10)."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.gates.changes import PatternIndex
from orchestrator.gates.protocol import Request, Result
from orchestrator.gates.wording import counted, few
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from orchestrator.policy.effects import WRITE
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.tools import WRITERS
from orchestrator.worktree.leftovers import is_cache, is_report, is_source
from orchestrator.worktree.mentions import newly_named
from orchestrator.worktree.outside import Outside, Trial
from orchestrator.worktree.tree import Worktree

# In place of a content id among a run's adoptions: a person lets the gates use this outside file.
_LOCAL = "local"
_CACHE_FILES = (".tsbuildinfo", ".eslintcache", ".stylelintcache", ".cspellcache", ".result.cache")

T = TypeVar("T")


def local_files(run: Run) -> list[str]:
    return sorted(path for path, content in run.adopted if content == _LOCAL)


def planned_paths(patterns: Iterable[str]) -> set[str]:
    return {posixpath.normpath(pattern) for pattern in patterns}


class Isolation:
    """For one round. Outside git it does nothing."""

    def __init__(self, engine: Engine, run: Run, worktree: Worktree, tree: str) -> None:
        self._engine, self._run, self._worktree, self._tree = engine, run, worktree, tree
        self._paths = RunPaths(run.root, engine.home, run.snapshot["config"], run.started.root)
        self._began = engine.store.find(run.id).seq  # `run.seq` leaves out allowed calls
        self._local = set(local_files(run))
        self._outside = Outside(
            worktree, run.base_tree, tree, self._is_spared, lambda: self._written(after=self._began)
        )
        self._begin: Callable[[], None] = lambda: None
        self._reports: list[str] = []
        self._joined: set[str] = set()
        self._overwritten: set[str] = set()
        self._kept: dict[str, str] = {}
        self.trial: Trial | None = None  # of the last `run`, if it ran a command
        self.leftovers: list[str] = []

    def run(
        self,
        work: Callable[[], T],
        has_passed: Callable[[T], bool] | None = None,
        *,
        baseline: bool = False,
    ) -> T:
        """Does `work`, and again if that is the only way to tell who wrote a file.

        Work that has no verdict, such as a baseline, has no `has_passed`.
        """
        result = self._attempt(work)
        if not (trial := self.trial):
            return result
        if baseline:
            self._join(trial)
        edits = set(trial.edits) - self._joined
        doubted = has_passed and has_passed(result) and self._may_have_used(trial.unexpected)
        if (edits or doubted) and edits.issubset(trial.suspects) and not self._overwritten:
            self._engine.progress("files were written meanwhile: running again without them")
            result = self._attempt(work, trial.suspects)
            # It had a copy of a file that has now become a leftover.
            if has_passed and has_passed(result) and set(trial.suspects) & set(self.leftovers):
                result = self._attempt(work)
        if self.trial:
            passed = bool(has_passed and has_passed(result))
            self._outside.remember(self.trial, passed=passed)
        return result

    def before_command(self, options: Mapping[str, object]) -> None:
        """Call it within `run`, with the gate's options, which may say where its reports go."""
        for report in map(options.get, ("report", "coverage")):
            if isinstance(report, str):
                self._reports.append(posixpath.join(str(options.get("cwd", "")), report))
        self._begin()

    def made_more_than_reports(self) -> bool:
        outputs = self.trial.outputs if self.trial else ()
        return not all(map(self._is_a_report, outputs))

    def exclude(self) -> None:
        if self._tree:
            self._outside.exclude()

    def edits(self) -> list[str]:
        """The files that somebody changed while the round ran."""
        worktree = self._worktree
        changed = worktree.changes(self._tree, worktree.fingerprint()).keys() - self._joined
        swapped = worktree.swaps.written
        by_calls = self._written(after=self._began) if swapped else ()
        changed |= {path for path in swapped if is_source(path) or path in by_calls}
        return sorted(changed | self._overwritten)

    def notes(self, *, listing: bool) -> list[str]:
        """With `listing`, they begin with the files that are outside the change."""
        notes = []
        files = self._outside.files() if listing else ()
        if shown := [p for p in files if not (_is_tool_output(p) or self._is_spared(p))]:
            notes.append(
                "Outside the change, as git ignores them or a gate left them behind: "
                f"{_named(shown)}. No review or seal covers them, and `git add -A` skips them. "
                f"{self._how_to_add(shown)}".rstrip()
            )
        if listing and (unjudged := self._unjudged_but_named()):
            notes.append(
                f"The change names files that were uncommitted before the run: {_named(unjudged)}. "
                "This run does not judge them, and a commit that leaves them out may not work. "
                "Tell the person: a run that is started with `--base` judges them too."
            )
        kept = self._kept | (self._worktree.swaps.written if self._tree else {})
        return notes + few(
            [
                f"{path} was written while a gate ran, and has its earlier content back. "
                f"What was written is kept as {place}."
                for path, place in kept.items()
                if place and place != str(self._worktree.root.resolve() / path)
            ]
        )

    def explained(self, failure: Result) -> Result:
        """A command's failure, with the files that it had to do without."""
        aside = self.trial.aside if self.trial else ()
        files = [p for p in aside if not (_is_tool_output(p) or self._is_the_gates_own(p))]
        if not files:
            return failure
        lines = [
            f"It ran without these files, which a fresh clone would not have: {_named(files)}. "
            f"{self._how_to_add(files)}".rstrip()
        ]
        return self._with_offer(replace(failure, details=[*failure.details, *lines]), files)

    @cached_property
    def hidden_work(self) -> dict[str, str]:
        """The planned files, and those that an agent wrote in scope, that git leaves out."""
        run, planned = self._run, self._worktree.planned
        scope = PatternIndex([path for unit in run.units for path in unit["files"]] or ["**"])
        written = {path for path in self._written(tools=WRITERS) if any(scope.covering(path))}
        self.exclude()
        hidden = self._outside.hidden([p for p in planned | written if not self._is_spared(p)])
        return {p: r for p, r in hidden.items() if p in planned or not self._outside.is_output(p)}

    def refusing_hidden_work(self, result: Result) -> Result:
        hidden = self.hidden_work
        lines = few([f"{path}: ignored by {rule}" for path, rule in hidden.items()])
        lines.append(self._how_to_add(hidden))
        if new := [path for path in hidden if not self._outside.was_there(path)]:
            lines.append(f"Or delete what is not needed: {_named(new)}.")
        elif not self._offered(hidden):
            lines.append("Or go back and submit a plan that does not name them.")
        if result.status == "failed":
            return self._with_offer(replace(result, details=[*result.details, *lines]), hidden)
        summary = (
            f"git ignores {counted(len(hidden), 'file')} of this work, so no gate can judge it"
        )
        return self._with_offer(Result("failed", summary, list(filter(None, lines))), hidden)

    def _attempt(self, work: Callable[[], T], suspects: Sequence[str] = ()) -> T:
        self.trial = None
        with ExitStack() as stack:

            def begin() -> None:
                if self._tree and not self.trial:
                    self.trial = stack.enter_context(self._outside.isolating(suspects))

            self._begin = begin
            result = work()
        if trial := self.trial:
            self.leftovers += trial.leftovers
            self._kept |= trial.kept
            if trial.outputs:
                self._overwritten |= trial.outputs.keys() & self._written(after=self._began)
        return result

    def _join(self, trial: Trial) -> None:
        """A planned file that a baseline creates becomes part of the change."""
        if planned := self._worktree.planned.intersection(trial.created):
            self._joined |= planned - self._written(after=self._began)

    def _unjudged_but_named(self) -> set[str]:
        worktree, base = self._worktree, self._run.base_tree
        if not (self._run.workflow and self._run.base.dirty):
            return set()
        untouched = worktree.entries(base).keys() - worktree.changes(base, self._tree).keys()
        paths = [p for p in self._run.base.dirty if p in untouched and not self._is_spared(p)]
        return newly_named(worktree, base, self._tree, paths)

    def _may_have_used(self, paths: Collection[str]) -> bool:
        """Whether a pass may rest on one of these files, which anybody could have written."""
        if not paths or not all(map(self._is_a_report, paths)):
            return bool(paths)
        added = self._worktree.added_lines(self._run.base_tree, self._tree).values()
        text = "\n".join(line for lines in added for line in lines.values())
        return any(posixpath.basename(path) in text for path in paths)

    def _is_the_gates_own(self, path: str) -> bool:
        """A person's file that a command only added to, such as a local database, is not."""
        replaceable = self._is_a_report(path) or not self._outside.was_there(path)
        return replaceable and self._outside.is_output(path)

    def _is_a_report(self, path: str) -> bool:
        return is_cache(path) or is_report(path) or any(PatternIndex(self._reports).covering(path))

    def _is_spared(self, path: str) -> bool:
        """A host's settings stay in place: without them, no hook would run meanwhile."""
        return path in self._local or self._paths.protected(f"{self._run.root}/{path}")

    def _is_secret(self, path: str) -> bool:
        return self._paths.secret(f"{self._run.root}/{path}")

    def _how_to_add(self, paths: Collection[str]) -> str:
        if paths and self._outside.orphans.issuperset(paths):
            return "That is the old build of a deleted source, so nothing may use it any more."
        secret = [path for path in paths if self._is_secret(path)]
        others = "any other" if secret else "one"
        add = f"If the change needs {others}, bring it in with `git add -f PATH`."
        never = f"Never commit {_named(secret)}, which may hold secrets."
        return " ".join(
            [*([never] if secret else []), *([add] if len(secret) < len(paths) else [])]
        )

    def _offered(self, paths: Iterable[str]) -> list[str]:
        """The files that are rightly local: secrets, and a person's own ignored ones."""
        own, planned = self._outside.was_there, self._worktree.planned
        return sorted(p for p in paths if self._is_secret(p) or (own(p) and p not in planned))

    def _with_offer(self, result: Result, paths: Iterable[str]) -> Result:
        if result.request or not (files := self._offered(paths)):
            return result
        title = f"Let the gates use {counted(len(files), 'file')} that will not be committed"
        lines = [*files, "A fresh clone will not have them. The seal names them."]
        request = Request(f"local:{digest(files)}", title, lines, dict.fromkeys(files, _LOCAL))
        offer = f"A person can let the gates use {_named(files)} uncommitted: `modegate approve`."
        return replace(result, details=[*result.details, offer], request=request)

    def _written(self, after: int = 0, tools: Collection[str] = ()) -> set[str]:
        """The files that agents' calls were let write since an event, with any tool or these."""
        targets = {
            target
            for event in self._engine.store.events(self._run.id, after)
            if isinstance(event, events.CallAllowed | events.CallAsked)
            if not tools or event.tool in tools
            for capability, target, _ in event.effects
            if capability == WRITE and target
        }
        return {path for target in targets if (path := self._paths.relative(target))}


def _is_tool_output(path: str) -> bool:
    """No change needs a cache or a coverage report, so naming one would only mislead."""
    return is_cache(path) or path.startswith("htmlcov/") or path.endswith(_CACHE_FILES)


def _named(paths: Iterable[str]) -> str:
    """A folder with many of the files stands for them, so that it crowds out no other."""
    by_folder: dict[str, list[str]] = {}
    for path in sorted(paths):
        by_folder.setdefault(posixpath.dirname(path), []).append(path)
    names = [
        name
        for folder, files in by_folder.items()
        for name in ([f"{len(files)} files in {folder}/"] if folder and len(files) > 5 else files)
    ]
    return ", ".join(few(names))
