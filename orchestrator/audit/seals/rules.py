"""Whether a seal's run followed the rules that a checkout or a commit has."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.audit.seals.statement import Sealed
from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.compile.config import load_config
from orchestrator.definitions.identity import legacy, workflow_digest
from orchestrator.definitions.identity.editions import editions
from orchestrator.definitions.load import bundle_cache
from orchestrator.definitions.problems import DefinitionError
from orchestrator.engine.people_only import require_person
from orchestrator.engine.run.flow import is_conditional
from orchestrator.errors import Refused
from orchestrator.gates.registry import kinds
from orchestrator.gates.wording import few
from orchestrator.journal.home import state_home
from orchestrator.journal.snapshot import Snapshot
from orchestrator.worktree import bundles


class Rulebook:
    """The definitions in a folder, compiled once however many seals they judge."""

    def __init__(self, root: Path, owner: str = "this checkout", clone: Path | None = None) -> None:
        """`clone` is the repository that `root` was extracted from, if it was."""
        self._root, self.owner, self._clone = root, owner, clone or root
        self._catalogs: dict[Path | None, Catalog] = {}

    def catalog(self, edition: Path | None = None) -> Catalog:
        if not self._catalogs:
            self._fetch_bundles()
        if edition not in self._catalogs:
            self._catalogs[edition] = Catalog(self._root, kinds(), edition=edition, policies=())
        return self._catalogs[edition]

    def _fetch_bundles(self) -> None:
        """Those that this machine lacks, as in CI. An agent may verify, but reach no network."""
        for name, pin in load_config(self._root, kinds()).pins.items():
            if not bundle_cache.folder_of_commit(pin.rev).exists():
                try:
                    require_person(state_home())
                except Refused:
                    raise Refused(
                        f"The rules of {self.owner} need bundle {name} at {pin.rev[:12]}, which an "
                        "agent's session does not fetch. Ask the person to run this command."
                    ) from None
                bundles.fetch(self._clone, name, pin)


class RequiredRules:
    """A rulebook's workflow, beside a seal. It raises if that workflow does not load."""

    def __init__(self, book: Rulebook, require: Sequence[str], sealed: Sealed) -> None:
        """Any workflow in `require` will do, and any at all if it is empty."""
        name = sealed.workflow if sealed.workflow in require or not require else require[0]
        self._book, self._require, self._name, self._sealed = book, require, name, sealed
        self._catalog = book.catalog()
        self._present = self._catalog.for_workflow(name)
        self._tried = [self._present]
        # The checkout's files, with the built-ins that the run had. None if the rules differ.
        self.followed = self._find_followed() if sealed.workflow == name else None

    def problems(self) -> list[str]:
        sealed = self._sealed
        if sealed.workflow != self._name:
            names = " or ".join(self._require)
            return [f"The run followed workflow {sealed.workflow}, and {names} is required."]
        if self.followed is None:
            return [self._difference()]
        return [f"The seal has no result for {gate}." for gate in self._unmet(self.followed)]

    def notes(self) -> list[str]:
        if self.followed is None or self.followed is self._present or self.problems():
            return []
        newer = ", ".join(few(self._unmet(self._present)))
        return (
            [f"The run had an earlier version's built-in rules, without {newer}."] if newer else []
        )

    def _find_followed(self) -> Snapshot | None:
        if workflow_digest(self._present) == self._sealed.definitions:
            return self._present
        for number, folder in editions().items():
            catalog = self._book.catalog(folder)
            try:
                snapshot = catalog.for_workflow(self._name)
            except DefinitionError:
                continue  # the checkout relies on something that this edition lacks
            self._tried.append(snapshot)
            old = catalog.legacy_digest(self._name) if number == legacy.EDITION else None
            if self._sealed.definitions in (workflow_digest(snapshot), old):
                return snapshot
        return None

    def _unmet(self, snapshot: Snapshot) -> list[str]:
        assert snapshot["workflow"] is not None
        results = {(gate.step, gate.gate) for gate in self._sealed.gates}
        skipped = self._sealed.skipped_steps
        return [
            f"gate {gate['name']} of step {name}"
            for name, step in snapshot["workflow"]["steps"].items()
            if not (step.get("after_seal") or (name in skipped and is_conditional(step)))
            for gate in step["gates"]
            if not gate["skip"] and (name, gate["name"]) not in results
        ]

    def _built_in(self) -> set[str]:
        files = {"mode": self._catalog.mode_files, "workflow": self._catalog.workflow_files}
        return {
            f"{kind} {name}"
            for kind, sources in files.items()
            for name, source in sources.items()
            if source.built_in
        }

    def _difference(self) -> str:
        sealed = self._sealed
        # A file that only one side has is there because another file, which differs, names it.
        differing = [
            name
            for name, digest in sealed.file_digests.items()
            if name in self._present["file_digests"]
            and all(snapshot["file_digests"].get(name) != digest for snapshot in self._tried)
        ]
        what = "its steps, modes, gates or config differ"
        if differing:
            what = f"the rules differ in {', '.join(few(differing))}"
        remedy = "Run it again with these definitions."
        if own := [path for path in sealed.dirty if path.startswith((".modegate/", ".amplifier/"))]:
            remedy += f" Or bring in what was uncommitted when it began: {', '.join(few(own))}."
        if self._built_in().intersection(differing):
            remedy += " If a newer Modegate made the seal, upgrade."
        return (
            f"The run followed another definition of workflow {sealed.workflow} than "
            f"{self._book.owner} has: {what}. {remedy}"
        )
