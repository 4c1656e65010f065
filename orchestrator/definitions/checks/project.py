"""`modegate check`: every error that would stop a run, and the lints."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.checks import (
    approvers,
    bundles,
    graphs,
    names,
    notifier,
    patterns,
    policy,
    text,
)
from orchestrator.definitions.compile.gates import Kinds
from orchestrator.definitions.load import layout
from orchestrator.definitions.load.discovery import SHARED, definitions_in, folder_of
from orchestrator.definitions.load.sources import Location, Source
from orchestrator.definitions.organisation import files_in_force
from orchestrator.definitions.problems import Problem, errors
from orchestrator.errors import BadInput

_REPEATED_AT_START = (
    "bad-key",
    "bundle-clash",
    "dropped-gate",
    "ignored-file",
    "quoted-false",
    "too-few-approvers",
    "unmatched-pattern",
    "wrong-case",
)


@dataclass(frozen=True)
class CheckResult:
    problems: list[Problem]
    modes: int
    workflows: int
    bundles: dict[str, dict[str, Any]] = field(default_factory=dict)


def check(
    root: Path, kinds: Kinds, paths: Sequence[Path] = (), policies: Sequence[Path] = ()
) -> CheckResult:
    """Check the whole project, or only `paths`, as if those files were installed in it.

    `policies` hold besides the organisation's that are in force here.
    """
    given = [Path(os.path.abspath(path)) for path in paths]
    files = [file for path in given if path != root for file in _files_at(path)]
    catalog = Catalog(root, kinds, files, policies=files_in_force(policies))
    if catalog.settings.unusable_bundles:
        return CheckResult(sorted(errors(catalog.settings.problems)), 0, 0)
    kinds_given = {file: folder_of(file) for file in files}
    # The config and the shared files affect every definition, so naming one checks them all.
    whole = not given or root in given or not {*kinds_given.values()} <= {"modes", "workflows"}

    def chosen(folder: str, installed: dict[str, Source]) -> list[Source]:
        named = [catalog.discovery.source(f) for f, kind in kinds_given.items() if kind == folder]
        return list(dict.fromkeys([*named, *(installed.values() if whole else ())]))

    modes = chosen("modes", catalog.mode_files)
    workflows = chosen("workflows", catalog.workflow_files)
    problems = [*_modes(catalog, modes), *_workflows(catalog, workflows)]
    problems += catalog.organisation.problems
    shared = [f for f, kind in kinds_given.items() if kind in SHARED or f.name == "SKILL.md"]
    problems += _project(catalog, shared) if whole else errors(catalog.shared_problems)
    problems += [p for p in text.paired_regions(catalog) if whole or p.path in kinds_given]
    problems += _patterns(catalog, [*modes, *workflows], with_config=whole)
    return CheckResult(sorted(set(problems)), len(modes), len(workflows), bundles.in_use(catalog))


def warnings_at_start(catalog: Catalog, workflow: str) -> list[Problem]:
    """The warnings that a rule which its author expects will not be in force in this run."""
    source = catalog.workflow_files[workflow]
    reached = catalog.for_workflow(workflow)["modes"]
    modes = [catalog.mode_files[name] for name in reached]
    problems = [
        *catalog.shared_problems,
        *layout.ignored(catalog.discovery),
        *bundles.clashes(catalog),
        *catalog.load_workflow(source)[1],
        *(problem for mode in modes for problem in catalog.load_mode(mode)[1]),
        *_patterns(catalog, [source, *modes], with_config=True),
        *approvers.of_project(catalog),
        *(p for n in reached for p in approvers.of_mode(catalog, catalog.sound_modes[n])),
        *approvers.of_workflow(catalog, catalog.load_workflow(source)[0]),
    ]
    return sorted({problem for problem in problems if problem.rule in _REPEATED_AT_START})


def _patterns(catalog: Catalog, sources: list[Source], *, with_config: bool) -> Iterator[Problem]:
    """Lint the patterns of these modes and workflows, which must have been loaded."""
    settings = catalog.settings
    modes = [catalog.load_mode(s)[0] for s in sources if folder_of(s.path) == "modes"]
    workflows = [catalog.load_workflow(s)[0] for s in sources if folder_of(s.path) == "workflows"]
    written = [
        *(pattern for workflow in workflows if workflow for pattern in workflow.patterns),
        *settings.patterns,
        *settings.gates.patterns,
        *(scope for mode in modes if mode for scope in mode.scopes),
    ]
    wanted = {*sources, settings.document.source} if with_config else set(sources)
    return patterns.lint((p for p in written if p.location.source in wanted), catalog.root)


def _files_at(path: Path) -> list[Path]:
    if not os.path.lexists(path):
        raise BadInput(f"There is no file or folder '{path}'.")
    if not path.is_dir():
        return [path]
    bases = (path, path / ".modegate", path / ".amplifier")
    found = [
        file
        for base in bases
        for kind in ("modes", "workflows", "overlays")
        for file in definitions_in(base / kind, kind)
    ]
    if not found:
        found = [*definitions_in(path, "modes"), *definitions_in(path, "workflows")]
    found += [base / "config.yaml" for base in bases[:2] if (base / "config.yaml").exists()]
    if not found:
        raise BadInput(f"'{path}' holds no modes (*.md) or workflows (*.yaml) to check.")
    return found


def _modes(catalog: Catalog, sources: list[Source]) -> Iterator[Problem]:
    if not sources:
        return
    loaded = (catalog.load_workflow(source)[0] for source in catalog.workflow_files.values())
    graph = graphs.ModeGraph(catalog, list(filter(None, loaded)))
    for source in sources:
        mode, problems = catalog.load_mode(source)
        yield from problems
        if mode:
            yield from policy.lint(mode)
            yield from names.lint(mode, catalog)
            yield from text.lint(mode, catalog)
            yield from graph.lint(mode)
            yield from approvers.of_mode(catalog, mode)


def _workflows(catalog: Catalog, sources: list[Source]) -> Iterator[Problem]:
    for source in sources:
        workflow, problems = catalog.load_workflow(source)
        name = source.path.stem
        for problem in problems:
            # A project may replace `plan` and never use the built-in workflows that this breaks, so
            # their errors are only warnings.
            maybe_unused = source.built_in and name != catalog.settings.model.default_workflow
            if maybe_unused and problem.path == source.path:
                message = f"workflow '{name}' cannot start in this project: {problem.message}"
                location = Location(source, problem.line, problem.column)
                yield location.problem("unusable-built-in", message)
            else:
                yield problem
        if workflow and not errors(problems):
            yield from graphs.unconnected_steps(workflow)
            yield from approvers.of_workflow(catalog, workflow)
        twin = source.path.with_suffix(".yml")
        if twin != source.path and twin.exists():
            yield Location(source).problem(
                "duplicate-key", f"{twin.name} has the same name; keep one"
            )


def _project(catalog: Catalog, shared: list[Path]) -> list[Problem]:
    """The problems outside any one mode or workflow, even in shared files that nothing uses."""
    problems = [
        *catalog.shared_problems,
        *layout.ignored(catalog.discovery),
        *bundles.clashes(catalog),
        *names.hidden_named(catalog),
        *approvers.of_project(catalog),
        *notifier.missing_scripts(catalog),
        *text.heavy_baseline(catalog),
    ]
    texts, source = catalog.library.texts, catalog.discovery.source
    installed = (
        file for kind in SHARED for file in (catalog.root / ".modegate" / kind).rglob("*.md")
    )
    for path in [*shared, *installed]:
        texts.adapted(source(path), None, problems)
    for path, overlays in texts.overlays.items():
        for mode in {None, *(name for overlay in overlays for name in overlay.modes)}:
            texts.adapted(source(path), mode, problems)
    return problems
