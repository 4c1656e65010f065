"""Judges seals by the definitions in a range's base, never by those of its own commits."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from orchestrator.audit.seals import signatures
from orchestrator.audit.seals.rules import RequiredRules, Rulebook
from orchestrator.audit.seals.statement import Sealed, Statement
from orchestrator.definitions.compile.config import load_config
from orchestrator.definitions.load.discovery import FOLDERS
from orchestrator.definitions.problems import DefinitionError, NotFound
from orchestrator.errors import BadInput
from orchestrator.gates.registry import kinds
from orchestrator.journal.snapshot import Snapshot
from orchestrator.worktree import branches
from orchestrator.worktree.extract import Extract
from orchestrator.worktree.git import Git
from orchestrator.worktree.ranges import Range


class Ruling(NamedTuple):
    problems: list[str]
    notes: list[str]
    followed: Snapshot | None


class BaseRules:
    """The rules of the base, and of the commit where the range left it. Either will do."""

    def __init__(self, history: Range, base: str, require: Sequence[str], scratch: Path) -> None:
        self._require = require
        self._books = [
            Rulebook(_definitions(history.git, commit, scratch / commit), base, history.git.root)
            for commit in dict.fromkeys((history.base, history.fork))
        ]
        self._keys_in = self._books[0].catalog().root
        for name in require:
            if not any(name in book.catalog().workflow_files for book in self._books):
                self._books[0].catalog().require_bundles()
                raise NotFound("workflow", name, self._books[0].catalog().workflow_files)

    def usual_workflow(self) -> str:
        """The one to suggest for work that has no seal."""
        liked = [self._books[0].catalog().settings.model.default_workflow, "quick", *self._require]
        return next(name for name in liked if name and (name in self._require or not self._require))

    def judge(self, statement: Statement) -> Ruling:
        """The base alone says who must sign and with which keys, as a branch chooses its fork."""
        ruling, book = self._by_definitions(sealed := statement.predicate)
        if ruling.problems:
            return ruling
        newer = None if book is self._books[0] else self._in_the_base(sealed.workflow)
        signed = signatures.check(sealed, statement.tree, self._keys_in, newer or ruling.followed)
        if newer and signed.problems:
            signed.problems.append(
                f"The run followed older rules than {book.owner} has, whose approvers count. "
                "Rebase first."
            )
        names = (f"Signed by {', '.join(row['signers'])}: {row['title']}" for row in signed.good)
        return ruling._replace(
            problems=signed.problems, notes=[*ruling.notes, *names, *signed.notes]
        )

    def _in_the_base(self, workflow: str) -> Snapshot | None:
        try:
            return self._books[0].catalog().for_workflow(workflow)
        except BadInput:  # the base has dropped or broken it
            return None

    def _by_definitions(self, sealed: Sealed) -> tuple[Ruling, Rulebook]:
        rulings = []
        for book in self._books:
            try:
                rules = RequiredRules(book, self._require, sealed)
                ruling = Ruling(rules.problems(), rules.notes(), rules.followed)
            except DefinitionError as error:
                ruling = Ruling(
                    [f"The definitions of {book.owner} do not load:\n{error}"], [], None
                )
            except BadInput as error:
                ruling = Ruling([f"By the definitions of {book.owner}: {error}"], [], None)
            if not ruling.problems:
                return ruling, book
            rulings.append(ruling)
        return rulings[0], self._books[0]


def target_of(git: Git) -> str:
    """The default branch, or the `target` in that branch's config: no branch may name its own."""
    names, refs = git.line("remote").split(), branches.refs(git)
    folders = [f"{branches.REMOTES}{n}/" for n in sorted(names, key=lambda n: n != "origin")]

    def ref_of(name: str | None) -> str:
        spellings = (f"{folder}{name}" for folder in (*folders, branches.REMOTES, branches.HEADS))
        if ref := next((each for each in spellings if name and each in refs), None):
            return ref
        raise BadInput("The target branch is not in this clone. Fetch it, or write BASE..HEAD.")

    default = ref_of(branches.default_target(git, names, refs))
    with TemporaryDirectory(prefix="modegate-") as scratch:
        target = load_config(_definitions(git, default, Path(scratch)), kinds()).model.target
    return ref_of(target) if target else default


def _definitions(git: Git, commit: str, scratch: Path) -> Path:
    """A folder with the files of a commit that definitions are read from."""
    extract = Extract(git, git.entries(commit), scratch)
    extract.add(".modegate")
    extract.add(".amplifier")
    for folder in load_config(extract.root, kinds()).model.bundles.values():
        if isinstance(folder, str) and not os.path.isabs(os.path.expanduser(folder)):
            holds_project = extract.root.is_relative_to(os.path.normpath(extract.root / folder))
            for part in FOLDERS if holds_project else ("",):
                extract.add(os.path.join(folder, part))
    return extract.root
