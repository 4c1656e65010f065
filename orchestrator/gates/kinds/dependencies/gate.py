"""No dependency has a critical advisory, and none that the run brought in has an unrated one."""

import os
from collections.abc import Mapping
from pathlib import Path
from shutil import which
from typing import Any

from pydantic import Field

from orchestrator.gates.abilities import ChecksEarly
from orchestrator.gates.commands.installed import missing_program
from orchestrator.gates.kinds.dependencies.manifests import (
    Dependency,
    Inventory,
    is_manifest,
    is_requirements,
)
from orchestrator.gates.protocol import CannotCheck, Context, Gate, Peers, Result
from orchestrator.gates.reports.finding import Severity, at_least
from orchestrator.gates.reports.osv import Advisory, read_osv
from orchestrator.gates.reports.produce import ReportOptions, produce
from orchestrator.gates.sources import ProjectFiles, project_paths, regular_files
from orchestrator.gates.wording import few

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


class DependenciesGate(Gate[DependenciesOptions], ChecksEarly):
    options_model = DependenciesOptions
    slow = True
    depends_on = ()

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        try:
            return self._obstacle(root, _on_disk(root))
        except CannotCheck as error:
            return str(error)

    def baseline(self, context: Context) -> Mapping[str, Any] | None:
        advisories = self._scan(context, _in_tree(context, context.tree)) or []
        return {"format": 1, "affected": sorted({advisory.package for advisory in advisories})}

    def check(self, context: Context) -> Result:
        inventory = _in_tree(context, context.tree)
        changes = context.worktree.changes(context.base_tree, context.tree)
        if ignores := [p for p in changes if changes[p] and p.endswith("osv-scanner.toml")]:
            advice = "It can hide advisories. Restore it, or ask a person to waive this gate."
            return Result("failed", f"the run changed {ignores[0]}", [advice])
        # A command of the project's own may find the installed versions without a lock file.
        unseen = inventory.unpinned() if inventory.locks or not self.options.run else []
        if added := _added(context, unseen):
            summary = "the run added dependencies that the scanner cannot see"
            return Result("failed", summary, [*few([*map(_unseen, added)]), f"Fix: {_HOW_TO_PIN}."])

        advisories = self._scan(context, inventory)
        warnings = [_unseen(dependency) for dependency in unseen]
        if advisories is None:
            kind = "runtime dependencies" if unseen else "dependencies"
            return Result("passed", f"the project has no {kind}", few(warnings))
        blocking = [a for a in advisories if self._blocks(a, changes, context.baseline)]
        facts = {"advisories": len(advisories), "blocking": [advisory.id for advisory in blocking]}
        if blocking:
            advice = "Move to a fixed version or drop the dependency, or ask a person for a waiver."
            details = [*few([*map(str, blocking)]), advice]
            return Result("failed", "dependencies have known vulnerabilities", details, facts)
        warnings = [*(f"warning: {advisory}" for advisory in advisories), *warnings]
        return Result(
            "passed", f"no advisory rated {self.options.severity} or up", few(warnings), facts
        )

    def _blocks(
        self, advisory: Advisory, changes: Mapping[str, str], baseline: Mapping[str, Any] | None
    ) -> bool:
        if advisory.severity:
            return at_least(advisory.severity, self.options.severity)
        if baseline is None:
            return advisory.source in changes
        # The database may have learnt of an old dependency's flaw since the baseline.
        touched = advisory.source in changes or bool(self.options.run)
        return touched and advisory.package not in baseline["affected"]

    def _obstacle(self, root: Path, inventory: Inventory) -> str | None:
        if self.options.run:
            needed = inventory.locks or inventory.declared
            return missing_program(root, self.options.run) if needed else None
        locked = set(inventory.locks.values())
        for dependency in inventory.declared:
            if dependency.runtime and dependency.ecosystem not in locked:
                cause = f"{dependency.manifest} gives osv-scanner no exact versions to look up"
                return f"{cause}; {_HOW_TO_PIN}, {_SKIP}"
        if odd := next((path for path in inventory.locks if "," in path), None):
            return f"osv-scanner cannot be handed {odd}, for the comma in it; rename it, {_SKIP}"
        if locked and not which("osv-scanner"):
            return _NO_SCANNER
        if absent := sorted(ecosystem for ecosystem in locked if not _has_database(ecosystem)):
            return _NO_DATABASE.format(" or ".join(absent)) + _SKIP
        return None

    def _scan(self, context: Context, inventory: Inventory) -> list[Advisory] | None:
        """The advisories, or None if there are no dependencies to look up."""
        if obstacle := self._obstacle(context.root, inventory):
            raise CannotCheck(obstacle)
        command = self.options.run or _SCAN
        if not inventory.locks and (not self.options.run or missing_program(context.root, command)):
            return None
        # The file's format goes before the colon. With none, the scanner goes by the file's name.
        formats = {path: "requirements.txt" * is_requirements(path) for path in inventory.locks}
        lockfiles = ",".join(f"{formats[path]}:{path}" for path in formats)
        options = self.options.model_copy(update={"run": command})
        try:
            produced = produce(context, self.name, options, {"lockfiles": lockfiles})
        except CannotCheck as error:
            if "no offline version of the OSV database" in str(error):
                raise CannotCheck(_NO_DATABASE.format("this project") + _SKIP) from error
            raise
        if produced.exit_code == _NO_PACKAGES and not (inventory.locks or inventory.declared):
            return None
        files = ProjectFiles.of(context)
        reports = produced.read(lambda report: read_osv(report, files), "osv-scanner's JSON")
        advisories = [advisory for report in reports for advisory in report]
        if produced.exit_code not in (0, bool(advisories)):
            raise produced.failure(f"exited with {produced.exit_code}, so its scan is incomplete")
        return advisories


def _on_disk(root: Path) -> Inventory:
    paths = regular_files(root, filter(is_manifest, project_paths(root)))
    return Inventory(paths, lambda path: (root / path).read_bytes())


def _in_tree(context: Context, tree: str) -> Inventory:
    worktree = context.worktree
    return Inventory(worktree.entries(tree), lambda path: worktree.read(tree, path) or b"")


def _added(context: Context, dependencies: list[Dependency]) -> list[Dependency]:
    if not dependencies:
        return []
    before = _in_tree(context, context.base_tree).unpinned()
    return [dependency for dependency in dependencies if dependency not in before]


def _unseen(dependency: Dependency) -> str:
    name = dependency.name or "what it requires"
    return f"{dependency.manifest}: {name} is in no lock file, so it was not scanned"


def _has_database(ecosystem: str) -> bool:
    usual = (os.environ.get("XDG_CACHE_HOME") or "~/.cache", "~/Library/Caches")
    chosen = os.environ.get("OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY")
    folders = [Path(folder).expanduser() for folder in ([chosen] if chosen else usual)]
    return any(any(folder.glob(f"osv-*/{ecosystem}/all.zip")) for folder in folders)
