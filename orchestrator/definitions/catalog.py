"""A project's definitions: found, compiled once, and pinned into snapshots."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from orchestrator.definitions.compile.config import load_config
from orchestrator.definitions.compile.gates import Kinds
from orchestrator.definitions.compile.library import Library, Mount
from orchestrator.definitions.compile.modes import LoadedMode, ModeCompiler
from orchestrator.definitions.compile.step_checks import StepChecks
from orchestrator.definitions.compile.texts import Texts
from orchestrator.definitions.compile.workflow_checks import check_workflow, side_modes
from orchestrator.definitions.compile.workflows import LoadedWorkflow, WorkflowCompiler
from orchestrator.definitions.identity import legacy
from orchestrator.definitions.identity.written import file_digest
from orchestrator.definitions.load.approvers import read_approvers
from orchestrator.definitions.load.discovery import Discovery, folder_of
from orchestrator.definitions.load.sources import Source
from orchestrator.definitions.organisation import Organisation, files_in_force
from orchestrator.definitions.problems import DefinitionError, NotFound, Problem, errors, hint
from orchestrator.journal.snapshot import ConfigSpec, ModeSpec, Snapshot, WorkflowSpec
from orchestrator.policy.organisation import protected_patterns

FORMAT = 1
# Commands that hosts keep for themselves, so that no shortcut can have them.
RESERVED_SHORTCUTS = ("clear", "exit", "help", "mode", "modes", "off", "quit")


class Catalog:
    """Files are read at most once, so make a new catalog to see changes."""

    def __init__(
        self,
        root: Path,
        kinds: Kinds,
        extra: Sequence[Path] = (),
        edition: Path | None = None,
        policies: Sequence[Path] | None = None,
    ) -> None:
        """`kinds` are the kinds of gate. `extra` files override the project's own.

        `edition` is a folder of earlier built-in rules, which then stand in for the present ones.
        `policies` are the files of the organisation's policy, by default those in force here.
        """
        self.root = Path(os.path.abspath(root))
        files = files_in_force() if policies is None else policies
        self.organisation = Organisation(files, kinds, self.root)
        config = next((path for path in extra if folder_of(path) == "config"), None)
        self.settings = load_config(self.root, kinds, config)
        self.discovery = Discovery(self.root, self.settings.bundles, extra, edition)
        self.mode_files = self.discovery.winners("modes")
        self.workflow_files = self.discovery.winners("workflows")
        self._files = {kind: self.discovery.files(kind) for kind in ("modes", "workflows")}
        self.library = Library(Texts(self.discovery, self.mode_files))
        # Problems that concern every run.
        self.shared_problems = [
            *self.settings.problems,
            *self.library.texts.problems,
            *self._check_default_workflow(),
        ]
        self.approvers = read_approvers(self.root, self.shared_problems)
        self.baseline = self._load_baseline()
        self._modes: dict[Source, tuple[LoadedMode | None, list[Problem]]] = {}
        self._workflows: dict[Source, tuple[LoadedWorkflow | None, list[Problem]]] = {}

    def for_workflow(self, name: str) -> Snapshot:
        """A workflow with the modes that it can reach."""
        workflow, modes = self._workflow_and_modes(name)
        snapshot = self._snapshot(workflow.spec, modes)
        snapshot["file_digests"] = {
            "config": file_digest("config", self.settings.document),
            f"workflow {name}": file_digest("workflow", workflow.document),
            **{f"mode {n}": file_digest("mode", mode.document) for n, mode in modes.items()},
            **{f"bundle {n}": pin.rev for n, pin in self.settings.pins.items()},
        }
        return snapshot

    def legacy_digest(self, name: str) -> str | None:
        """The workflow's digest in a seal of 0.1.0, or None if it has a rule that came later."""
        workflow, modes = self._workflow_and_modes(name)
        return legacy.recomputed_digest(
            self._snapshot(workflow.spec, modes),
            self.settings.model,
            workflow.model,
            {n: mode.model for n, mode in modes.items()},
        )

    def for_mode(self, name: str | None) -> Snapshot:
        """Every mode that loads. The named one must, and so must those that it leads to."""
        if name is not None and name not in self.mode_files:
            raise self._no_such_mode(name)
        if name is not None:  # with no name no run starts, and a broken policy is not in the way
            reached = self._problems_of(self._closure([name], _named_modes))
            self._refuse([*self.organisation.problems, *reached])
        return self._snapshot(None, self.modes())

    def modes(self) -> dict[str, ModeSpec]:
        """The modes that load, by name."""
        return {name: mode.spec for name, mode in self.sound_modes.items()}

    def mode_errors(self) -> list[Problem]:
        """Why some modes, if any, do not load."""
        return errors([*self.shared_problems, *self._problems_of(self.mode_files)])

    def workflows(self) -> dict[str, WorkflowSpec]:
        """The workflows that can start, by name."""
        loaded = {name: self.load_workflow(file) for name, file in self.workflow_files.items()}
        return {n: each.spec for n, (each, found) in loaded.items() if each and not errors(found)}

    def config(self) -> ConfigSpec:
        self._refuse([])
        spec = self.settings.spec(self.root, [mount.key for mount in self.baseline])
        if self.organisation.policies:
            spec["organisation"] = self.organisation.policies
            # Listed with the project's own too, so that plans and the sandbox keep to them.
            spec["protect"] += [pattern for pattern, _ in protected_patterns(spec)]
        return spec

    def require_bundles(self) -> None:
        """A bundle that is missing is reported alone, as other errors may only follow from it."""
        if self.settings.unusable_bundles:
            raise DefinitionError(self.settings.unusable_bundles)

    def shortcuts(self) -> dict[str, str]:
        """Each shortcut's mode. The first to claim one, in order of discovery, keeps it."""
        return {
            word: names[0] for word, names in self.claims.items() if word not in RESERVED_SHORTCUTS
        }

    def resolve(self, word: str) -> str:
        """The mode that a person means by its name, its shortcut or the name inside its file."""
        if word in self.mode_files:
            return word
        inside = {mode.model.name: name for name, mode in self.sound_modes.items()}
        if name := self.shortcuts().get(word.removeprefix("/").lower()) or inside.get(word):
            return name
        raise self._no_such_mode(word)

    @cached_property
    def sound_modes(self) -> dict[str, LoadedMode]:
        """The modes that load, and whose detours and delegates do."""
        return {
            name: mode
            for name in self.mode_files
            if (mode := self._mode(name))
            and not errors(self._problems_of(self._closure([name], side_modes)))
        }

    @cached_property
    def claims(self) -> dict[str, list[str]]:
        """The modes that want each shortcut, in order of discovery."""
        claims: dict[str, list[str]] = {}
        for name in dict.fromkeys(source.path.stem for source in self.discovery.files("modes")):
            if name in self.sound_modes and (word := self.sound_modes[name].spec["shortcut"]):
                claims.setdefault(word, []).append(name)
        return claims

    def load_mode(self, source: Source) -> tuple[LoadedMode | None, list[Problem]]:
        if source not in self._modes:
            problems: list[Problem] = []
            compiler = ModeCompiler(
                self.library, self.settings.gates, self.baseline, self._files["modes"]
            )
            self._modes[source] = compiler.compile(source, problems), problems
        return self._modes[source]

    def load_workflow(self, source: Source) -> tuple[LoadedWorkflow | None, list[Problem]]:
        """A workflow with its problems, and with the errors of the modes that it can reach."""
        if source not in self._workflows:
            workflow, problems = self._compile_workflow(source)
            self._workflows[source] = workflow, self._blaming_the_extension(workflow, problems)
        return self._workflows[source]

    def _blaming_the_extension(
        self, workflow: LoadedWorkflow | None, problems: list[Problem]
    ) -> list[Problem]:
        """A line of a base may be sound by itself, and wrong only as another file extends it."""
        bases = workflow.document.bases if workflow else []
        paths = {base.path for base in bases}
        if not workflow or not any(problem.path in paths for problem in problems):
            return problems
        own = set(self.load_workflow(bases[0])[1])
        what = f"{workflow.document.source.label}, which extends this file"
        return [p.within(what) if p.path in paths and p not in own else p for p in problems]

    def _workflow_and_modes(self, name: str) -> tuple[LoadedWorkflow, dict[str, LoadedMode]]:
        if name not in self.workflow_files:
            self.require_bundles()
            raise NotFound("workflow", name, self.workflow_files)
        workflow, problems = self.load_workflow(self.workflow_files[name])
        self._refuse([*self.organisation.problems, *problems])
        assert workflow is not None  # it is missing only after an error
        return workflow, {n: self.sound_modes[n] for n in self._modes_of(workflow.spec)}

    def _compile_workflow(self, source: Source) -> tuple[LoadedWorkflow | None, list[Problem]]:
        problems: list[Problem] = []
        compiler = WorkflowCompiler(
            self.settings.gates, self.mode_files, self._mode, self._files["workflows"]
        )
        workflow = compiler.compile(source, problems)
        if workflow is None:
            return None, problems
        names = self._modes_of(workflow.spec)
        problems += errors(self._problems_of(names))
        if not workflow.spec["order"]:
            return workflow, problems
        checked = StepChecks(workflow, self.settings.gates.kinds, self.root)
        problems += checked.problems
        # Proofs about a graph that lacks parts would only add false alarms.
        if not errors(problems):
            problems += check_workflow(checked, {n: self.sound_modes[n].spec for n in names})
            problems += self.organisation.unmet_by(workflow.spec, source)
        if source.built_in and not errors(problems):
            problems += self._dropped_gates(workflow.spec)
        return workflow, problems

    def _dropped_gates(self, workflow: WorkflowSpec) -> Iterator[Problem]:
        steps = [step for step in workflow["steps"].values() if step["mode"]]
        kept = {(step["mode"], g["name"], g["kind"]) for step in steps for g in step["gates"]}
        built_in = {s.path.stem: s for s in self.discovery.files("modes") if s.built_in}
        for name in dict.fromkeys(step["mode"] for step in steps):
            original, _ = self.load_mode(built_in[name])
            gates = original.spec["gates"] if original else []
            if lost := [g["name"] for g in gates if (name, g["name"], g["kind"]) not in kept]:
                message = (
                    f"this replaces the built-in {name} mode, so built-in workflows run without "
                    f"{', '.join(lost)}; list them under 'verify', or rename this file"
                )
                yield self.sound_modes[name].document.at("mode").problem("dropped-gate", message)

    def _no_such_mode(self, name: str) -> NotFound:
        """An agent may read this, so it gives no hidden mode away."""
        self.require_bundles()
        return NotFound("mode", name, [n for n, mode in self.modes().items() if mode["advertised"]])

    def _mode(self, name: str) -> LoadedMode | None:
        return self.load_mode(self.mode_files[name])[0] if name in self.mode_files else None

    def _modes_of(self, workflow: WorkflowSpec) -> list[str]:
        return self._closure((step["mode"] for step in workflow["steps"].values()), side_modes)

    def _closure(self, names: Iterable[str], onward: Callable[[ModeSpec], list[str]]) -> list[str]:
        reached: dict[str, None] = {}
        pending = list(names)
        while pending:
            name = pending.pop()
            if name in self.mode_files and name not in reached:
                reached[name] = None
                if mode := self._mode(name):
                    pending += onward(mode.spec)
        return sorted(reached)

    def _problems_of(self, names: Iterable[str]) -> list[Problem]:
        return [problem for name in names for problem in self.load_mode(self.mode_files[name])[1]]

    def _refuse(self, problems: list[Problem]) -> None:
        self.require_bundles()
        if found := errors([*self.shared_problems, *problems]):
            raise DefinitionError(found)

    def _snapshot(self, workflow: WorkflowSpec | None, names: Iterable[str]) -> Snapshot:
        modes = {name: self.sound_modes[name] for name in names}
        mounted: dict[str | None, list[Mount]] = {None: self.baseline}
        mounted |= {name: [*self.baseline, *mode.mounts] for name, mode in modes.items()}
        contributed = (mount for mode in self.sound_modes.values() for mount in mode.mounts)
        snapshot = Snapshot(
            format=FORMAT,
            workflow=workflow,
            modes={name: mode.spec for name, mode in modes.items()},
            config=self.config(),
            library=self.library.items(mounted),
            agents=sorted({mount.name for mount in contributed if mount.kind == "agent"}),
        )
        if self.approvers:
            snapshot["approvers"] = self.approvers
        return snapshot

    def _load_baseline(self) -> list[Mount]:
        settings, problems = self.settings, self.shared_problems
        given = settings.model.baseline
        mounts = self.library.mounts(given, settings.document, ("baseline",), problems)
        for mount in mounts:
            self.library.text(mount, None, mounts, problems)
        return mounts

    def _check_default_workflow(self) -> list[Problem]:
        name = self.settings.model.default_workflow
        if name is None or name in self.workflow_files:
            return []
        message = f"there is no workflow '{name}'{hint(name, self.workflow_files)}"
        return [self.settings.document.at("default_workflow").problem("unknown-workflow", message)]


def _named_modes(mode: ModeSpec) -> list[str]:
    return [*(mode["allowed_transitions"] or []), *side_modes(mode)]
