"""Compiling a mode's file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.definitions.compile.gates import GateResolver, MergedGate
from orchestrator.definitions.compile.library import Library, Mount, injected
from orchestrator.definitions.compile.patterns import WrittenPattern
from orchestrator.definitions.load.amplifier import normalise
from orchestrator.definitions.load.documents import Document, KeyPath, read_yaml
from orchestrator.definitions.load.extending import read_extended
from orchestrator.definitions.load.models import NAME, TIERS, Mode, ModeFile
from orchestrator.definitions.load.sources import Fragment, Location, Source, split_frontmatter
from orchestrator.definitions.load.validation import validate
from orchestrator.definitions.problems import DefinitionError, Problem, hint, nearest
from orchestrator.journal.snapshot import ModeSpec, Rule
from orchestrator.policy.effects import BROADER, ON_PATHS

_ENTRY = re.compile(r"([^\s()]+)(?: ?\((.+)\))?", re.DOTALL)
_TOOL = re.compile(r"[\w*?:/@.\[\]!-]+")
_VARIABLES = ("$generated", "$plan", "$tmp", "$worktree")


@dataclass(frozen=True)
class LoadedMode:
    """A compiled mode, with the source positions that lints need for their messages."""

    spec: ModeSpec
    model: Mode
    document: Document
    body: Fragment
    gates: dict[str, MergedGate]
    mounts: list[Mount]
    scopes: list[WrittenPattern]


class ModeCompiler:
    def __init__(
        self, library: Library, gates: GateResolver, baseline: list[Mount], files: Sequence[Source]
    ) -> None:
        """`files` are all the modes that could be extended."""
        self.files = files
        self.library = library
        self.gates = gates
        self.baseline = baseline

    def compile(self, source: Source, problems: list[Problem]) -> LoadedMode | None:
        """Compile a mode, appending to `problems`. The mode is usable only if none is an error."""
        try:
            document, sources = read_extended(source, _read, self.files, ("mode",))
            self.library.texts.bases.update(pairwise(sources))
            body = split_frontmatter(source)[1]
            file = validate(ModeFile, document, problems, normalise(document, problems))
        except DefinitionError as error:
            problems += error.problems
            return None
        return self._build(file.mode, document, body, problems) if file else None

    def _build(
        self, mode: Mode, document: Document, body: Fragment, problems: list[Problem]
    ) -> LoadedMode:
        source, name = document.source, document.source.path.stem
        problems += check_name(mode.name, document.at("mode", "name"))
        problems += self._check_references(mode, document)
        gates = self.gates.extend({}, mode.verify, document, ("mode", "verify"), problems)
        mounts = self.library.mounts(mode.contributes, document, ("mode", "contributes"), problems)
        preload = self._preload(mode, document, mounts, problems)
        everything = [*self.baseline, *mounts]
        for mount in everything:
            self.library.text(mount, name, everything, problems)
        spec = ModeSpec(
            name=name,
            description=mode.description,
            source=source.label,
            shortcut=mode.shortcut or None,
            advertised=mode.advertised,
            rules=_rules(mode, document, problems),
            default_action="safe" if mode.default_action == "allow" else mode.default_action,
            allowed_transitions=mode.allowed_transitions,
            allow_clear=mode.allow_clear,
            gate_policy=mode.gate_policy,
            gates=[gate.spec() for gate in gates.values()],
            detours=mode.detours,
            delegates=mode.delegates,
            body=self.library.texts.read(source, name, problems, injected(everything)),
            mounts=[mount.key for mount in mounts],
            preload=preload,
        )
        scopes = list(_path_scopes(mode, document))
        problems += (problem for scope in scopes for problem in scope.problems(self.gates.root))
        return LoadedMode(spec, mode, document, body, gates, mounts, scopes)

    def _preload(
        self, mode: Mode, document: Document, mounts: list[Mount], problems: list[Problem]
    ) -> list[str]:
        """The keys of the skills that load on activation. Each is added to `mounts` if missing."""
        skills = {mount.name: mount for mount in [*mounts, *self.baseline] if mount.kind == "skill"}
        keys = []
        for index, name in enumerate(mode.on_activation_load_skills):
            location = document.at("mode", "on_activation_load_skills", index)
            if skill := skills.get(name) or self.library.mount("skill", name, location, problems):
                keys.append(skill.key)
                if all(mount.key != skill.key for mount in mounts):
                    mounts.append(skill)
        return keys

    def _check_references(self, mode: Mode, document: Document) -> list[Problem]:
        known, allowed = self.library.texts.modes, mode.allowed_transitions
        problems = []
        for index, name in enumerate(allowed or []):
            if name not in known:
                match = nearest(name, known)
                help_ = f"did you mean '{match}'?" if match else "add its bundle to the config"
                location = document.at("mode", "allowed_transitions", index)
                message = f"there is no mode '{name}' here; {help_}"
                problems.append(location.problem("unknown-transition", message))
        targets: dict[KeyPath, str] = {("detours", n): name for n, name in enumerate(mode.detours)}
        targets |= {("delegates", agent): name for agent, name in mode.delegates.items()}
        for path, name in targets.items():
            location = document.at("mode", *path)
            if name not in known:
                message = f"there is no mode '{name}'{hint(name, known)}"
                problems.append(location.problem("unknown-mode", message))
            elif path[0] == "detours" and allowed is not None and name not in allowed:
                message = f"the detour '{name}' cannot be entered; add it to allowed_transitions"
                problems.append(location.problem("missing-edge", message))
        return problems


def check_name(written: str | None, location: Location) -> list[Problem]:
    """Check that the file's name is a valid name, and that any `name:` inside agrees with it."""
    stem = location.source.path.stem
    if not NAME.fullmatch(stem):
        message = f"'{stem}' is not a name; rename the file with letters, digits, '-', '_' and '.'"
        return [location.problem("invalid-value", message)]
    if written and written != stem:
        message = f"this goes by its file's name, '{stem}', not '{written}'; rename one of them"
        return [location.problem("name-mismatch", message)]
    return []


def _read(source: Source) -> Document:
    frontmatter = split_frontmatter(source)[0]
    if frontmatter is None:
        message = "a mode starts with YAML frontmatter between two lines of '---'"
        raise Location(source).failure("syntax", message)
    return read_yaml(frontmatter)


def _rules(mode: Mode, document: Document, problems: list[Problem]) -> list[Rule]:
    rules: dict[tuple[str, str | None], Rule] = {}
    for tier in TIERS:
        for index, entry in enumerate(getattr(mode.tools, tier)):
            location = document.at("mode", "tools", tier, index)
            name, scope = split_entry(entry)
            if warning := entry_warning(name, scope):
                problems.append(location.problem("unknown-capability", warning))
            if tier != "safe" and (meant := _intended_capability(name)):
                name = meant  # a misspelt restriction still applies
            looser = rules.pop((name, scope), None)
            if looser and looser["tier"] != tier:
                message = f"'{entry}' is under both '{looser['tier']}' and '{tier}'; keep one"
                problems.append(location.problem("two-tiers", message))
            source = f"{location.source.label}:{location.line}"
            rules[name, scope] = Rule(tier=tier, name=name, scope=scope, source=source)
    return list(rules.values())


def _path_scopes(mode: Mode, document: Document) -> Iterator[WrittenPattern]:
    for tier in TIERS:
        for index, entry in enumerate(getattr(mode.tools, tier)):
            parts = _ENTRY.fullmatch(entry)
            scope = (parts[2] or "").strip() if parts and parts[1] in ON_PATHS else ""
            if scope and not scope.startswith("$"):
                location = document.at("mode", "tools", tier, index)
                yield WrittenPattern(scope, "grant" if tier == "safe" else "limit", location)


def _intended_capability(name: str) -> str | None:
    """The capability that `name` is probably a misspelling of, if any."""
    return None if name in BROADER or "*" in name else nearest(name, BROADER, cutoff=0.87)


def split_entry(entry: str) -> tuple[str, str | None]:
    """The capability or tool that an entry names, and its scope."""
    parts = _ENTRY.fullmatch(entry)
    return (parts[1], parts[2] and parts[2].strip()) if parts else (entry, None)


def entry_warning(name: str, scope: str | None) -> str | None:
    """Why an entry under `tools` looks like a mistake, or None if it looks right."""
    if not _TOOL.fullmatch(name):
        return f"'{name}' is no tool or capability; quote an entry that has a comma in its scope"
    if name not in BROADER and ("." in name or _intended_capability(name)):
        return f"there is no capability '{name}'{hint(name, BROADER)}"
    if scope and name not in BROADER:
        return f"only a capability takes a scope, as in shell.execute({scope}); '{name}' is a tool"
    if scope and scope.startswith("$") and scope not in _VARIABLES:
        return f"there is no scope '{scope}'{hint(scope, _VARIABLES)}"
    return None
