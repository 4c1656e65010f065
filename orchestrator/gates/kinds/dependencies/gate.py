"""The run brought in no dependency with a critical or unrated advisory."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import Field

from orchestrator.gates.abilities import ChecksEarly
from orchestrator.gates.environment.manifests import (
    Dependency,
    Inventory,
    is_manifest,
    is_requirements,
    only_declares,
)
from orchestrator.gates.protocol import CannotCheck, Context, Peers, Result
from orchestrator.gates.reports.finding import Severity, at_least
from orchestrator.gates.reports.osv import Advisory, read_osv
from orchestrator.gates.reports.produce import ReportOptions, produce
from orchestrator.gates.settings.edits import SettingsEdits, once_approved
from orchestrator.gates.settings.tools import ADVISORIES
from orchestrator.gates.sources import ProjectFiles, project_paths, regular_files, text_of
from orchestrator.gates.tool_gate import ToolGate
from orchestrator.gates.wording import counted, few

_SCAN = "osv-scanner scan source --offline --format json --lockfile {lockfiles}"
_NO_PACKAGES = 128  # osv-scanner's exit code when it finds nothing to scan
_SKIP = "or put `dependencies: {skip: REASON}` under `gates:` in .modegate/config.yaml"
_NO_SCANNER = (
    "osv-scanner is not installed; get it from conda-forge or "
    f"https://google.github.io/osv-scanner/installation/, {_SKIP}"
)
_NO_DATABASE = (
    "osv-scanner has no advisory database for {}; fetch it with "
    "`osv-scanner scan source --offline-vulnerabilities --download-offline-databases -r .`, "
)
_HOW_TO_PIN = (
    "pin versions in a lock file that git sees (uv.lock, requirements.txt, package-lock.json)"
)


class DependenciesOptions(ReportOptions):
    severity: Severity = Field("critical", description="The lowest severity that fails the gate")


class DependenciesGate(ToolGate[DependenciesOptions], ChecksEarly):
    options_model = DependenciesOptions
    depends_on = ()

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        """The built-in scanner is needed only by a change to the dependencies."""
        return self.lacking(root) if self.options.run else None

    def lacking(self, root: Path, variables: Mapping[str, str] = os.environ) -> str | None:
        """What a scan of the files on disk would need, and how to get it."""
        try:
            return self._obstacle(root, self._on_disk(root), variables)
        except CannotCheck as error:
            return str(error)

    def baseline(self, context: Context) -> Mapping[str, Any] | None:
        if needed := self._lacks_built_in(context):
            planned = context.worktree.planned
            notes = [f"The plan may change dependencies, and that needs a scan: {needed}."]
            return {"format": 1, "notes": notes if any(map(is_manifest, planned)) else []}
        advisories = self._scan(context, self._in_tree(context, context.tree)) or []
        severe = [f"{a}. It blocks no change." for a in advisories if self._is_severe(a)]
        lesser = len(advisories) - len(severe)
        notes = [f"{counted(lesser, 'known flaw')} of lesser severity."] if lesser else []
        return {
            "format": 1,
            "affected": sorted({advisory.package for advisory in advisories}),
            "flaws": sorted({advisory.flaw for advisory in advisories}),
            "notes": [*few(severe, 5), *notes],
        }

    def examine(self, context: Context) -> Result:
        if (needed := self._lacks_built_in(context)) and not self._are_changed(context):
            summary = f"not scanned, as {needed.partition(';')[0]}; the change leaves them alone"
            return Result("passed", summary, facts={"scanned": False})
        inventory = self._in_tree(context, context.tree)
        # A command of the project's own may find the installed versions without a lock file.
        unseen = inventory.unpinned() if inventory.locks or not self.options.run else []
        if added := self._added(context, unseen):
            summary = "the run added dependencies that the scanner cannot see"
            return Result("failed", summary, [*few([*map(_unseen, added)]), f"Fix: {_HOW_TO_PIN}."])

        advisories = self._scan(context, inventory)
        warnings = [_unseen(dependency) for dependency in unseen]
        if advisories is None:
            kind = "runtime dependencies" if unseen else "dependencies"
            return Result("passed", f"the project has no {kind}", few(warnings))
        severe = [advisory for advisory in advisories if self._is_severe(advisory)]
        blocking = self._brought_in(context, severe)
        facts = {"advisories": len(advisories), "blocking": [advisory.id for advisory in blocking]}
        if blocking:
            advice = "Move to a fixed version, go back to the one before the run, or do without it."
            details = [*few([*map(str, blocking)]), advice]
            return Result("failed", "dependencies have known vulnerabilities", details, facts)
        worst_first = dict.fromkeys([*severe, *advisories])
        warnings = [*(f"warning: {advisory}" for advisory in worst_first), *warnings]
        summary = f"no {'new ' if severe else ''}advisory rated {self.options.severity} or up"
        summary += f"; {len(severe)} from before the run" if severe else ""
        edits = SettingsEdits(context, self.options.run or _SCAN, ADVISORIES, self.options.cwd)
        return once_approved(context, Result("passed", summary, few(warnings), facts), edits.lines)

    def _lacks_built_in(self, context: Context) -> str | None:
        if self.options.run:
            return None
        try:
            inventory = self._in_tree(context, context.tree)
        except CannotCheck as error:
            return str(error)
        return self._obstacle(context.root, inventory, context.runner.variables)

    def _are_changed(self, context: Context) -> bool:
        """Any edit to a file that pins them counts, and one to a manifest if it declares others."""
        trees = (context.base_tree, context.tree)
        changes = context.worktree.changes(*trees)
        pinning = {path for tree in trees for path in _pinning(context, tree)}
        edited = [path for path in changes if path in pinning and self.options.owns(path)]
        if not edited or not all(map(only_declares, edited)):
            return bool(edited)
        try:
            before, now = (Counter(self._in_tree(context, tree).declared) for tree in trees)
        except CannotCheck:
            return True
        return before != now

    def _is_severe(self, advisory: Advisory) -> bool:
        return not advisory.severity or at_least(advisory.severity, self.options.severity)

    def _brought_in(self, context: Context, advisories: Sequence[Advisory]) -> list[Advisory]:
        """Those that the project did not have before the run."""
        baseline = context.baseline or {}
        had = {*baseline.get("affected", ()), *baseline.get("flaws", ())}
        unknown = [a for a in advisories if a.package not in had and a.flaw not in had]
        if not unknown:
            return []
        # There may be no baseline, or the database may have learnt of a flaw since.
        old = self._flaws_at_the_start(context)
        if old is not None:
            return [advisory for advisory in unknown if advisory.flaw not in old]
        changes = context.worktree.changes(context.base_tree, context.tree)
        if changes.keys() & _pinning(context, context.tree):
            return unknown
        paths = context.worktree.entries(context.tree)
        return [advisory for advisory in unknown if advisory.source not in paths]

    def _flaws_at_the_start(self, context: Context) -> set[str] | None:
        """Scan a copy of the lock files as they were. None if the command cannot scan a copy."""
        with TemporaryDirectory(prefix="modegate-") as name:
            folder = Path(name)
            paths = _pinning(context, context.base_tree)
            for path in paths:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(context.worktree.read(context.base_tree, path) or b"")
            try:
                found = self._scan(context, self._in_tree(context, context.base_tree), folder) or []
            except CannotCheck:
                return None
        # A command may look elsewhere, such as at what is installed now.
        return {a.flaw for a in found} if all(a.source in paths for a in found) else None

    def _obstacle(
        self, root: Path, inventory: Inventory, variables: Mapping[str, str]
    ) -> str | None:
        if self.options.run:
            needed = inventory.locks or inventory.declared
            return self.options.missing(root, self.options.run) if needed else None
        locked = set(inventory.locks.values())
        for dependency in inventory.declared:
            if dependency.runtime and dependency.ecosystem not in locked:
                cause = f"{dependency.manifest} gives osv-scanner no exact versions to look up"
                return f"{cause}; {_HOW_TO_PIN}, {_SKIP}"
        if odd := next((path for path in inventory.locks if "," in path), None):
            return f"osv-scanner cannot be handed {odd}, for the comma in it; rename it, {_SKIP}"
        if locked and not which("osv-scanner", path=variables.get("PATH")):
            return _NO_SCANNER
        if absent := sorted(
            ecosystem for ecosystem in locked if not _has_database(ecosystem, variables)
        ):
            return _NO_DATABASE.format(" or ".join(absent)) + _SKIP
        return None

    def _scan(
        self, context: Context, inventory: Inventory, folder: Path | None = None
    ) -> list[Advisory] | None:
        """The advisories, or None if there are no dependencies to look up."""
        if obstacle := self._obstacle(context.root, inventory, context.runner.variables):
            raise CannotCheck(obstacle)
        command = self.options.run or _SCAN
        if not inventory.locks and (
            not self.options.run or self.options.missing(context.root, command)
        ):
            return None
        # The file's format goes before the colon. With none, the scanner goes by the file's name.
        formats = {path: "requirements.txt" * is_requirements(path) for path in inventory.locks}
        lockfiles = ",".join(f"{formats[path]}:{self.options.relative(path)}" for path in formats)
        options = self.options.model_copy(
            update={"run": command, "reuse": False}
        )  # advisories change
        try:
            produced = produce(context, self.name, options, {"lockfiles": lockfiles}, folder=folder)
        except CannotCheck as error:
            if "no offline version of the OSV database" in str(error):
                raise CannotCheck(_NO_DATABASE.format("this project") + _SKIP) from error
            raise
        if produced.exit_code == _NO_PACKAGES and not (inventory.locks or inventory.declared):
            return None
        files = ProjectFiles.of(context, self.options.cwd)
        if folder:
            files = ProjectFiles(
                folder, context.worktree.entries(context.base_tree), self.options.cwd
            )
        reports = produced.read(
            lambda report: read_osv(report, files), "osv-scanner's or pip-audit's JSON"
        )
        advisories = [advisory for report in reports for advisory in report]
        if produced.exit_code not in (0, bool(advisories)):
            raise produced.failure(f"exited with {produced.exit_code}, so its scan is incomplete")
        return advisories

    def _on_disk(self, root: Path) -> Inventory:
        paths = filter(self.options.owns, filter(is_manifest, project_paths(root)))
        return Inventory(regular_files(root, paths), lambda path: (root / path).read_bytes())

    def _in_tree(self, context: Context, tree: str) -> Inventory:
        paths = filter(self.options.owns, filter(is_manifest, context.worktree.entries(tree)))
        return Inventory(paths, lambda path: context.worktree.read(tree, path) or b"")

    def _added(self, context: Context, dependencies: list[Dependency]) -> list[Dependency]:
        if not dependencies:
            return []
        try:
            before = self._in_tree(context, context.base_tree).unpinned()
        except CannotCheck:
            return dependencies  # the run repaired a manifest, so what it held is unknown
        return [dependency for dependency in dependencies if dependency not in before]


def _pinning(context: Context, tree: str) -> set[str]:
    """The manifests of a tree, and the files that its requirements include."""
    present = context.worktree.entries(tree)
    paths = list(filter(is_manifest, present))
    for path in paths:
        text = text_of(context, tree, path) if path.endswith((".txt", ".in")) else ""
        names = re.findall(r"(?m)^ *(?:-r|--requirement)[ =]*(\S+)", text)
        included = {os.path.normpath(os.path.join(os.path.dirname(path), name)) for name in names}
        paths += [other for other in included if other in present and other not in paths]
    return set(paths)


def _unseen(dependency: Dependency) -> str:
    name = dependency.name or "what it requires"
    return f"{dependency.manifest}: {name} is in no lock file, so it was not scanned"


def _has_database(ecosystem: str, variables: Mapping[str, str]) -> bool:
    usual = (variables.get("XDG_CACHE_HOME") or "~/.cache", "~/Library/Caches")
    chosen = variables.get("OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY")
    folders = [Path(folder).expanduser() for folder in ([chosen] if chosen else usual)]
    return any(any(folder.glob(f"osv-*/{ecosystem}/all.zip")) for folder in folders)
