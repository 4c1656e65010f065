"""Reading the project's config."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.definitions.compile.gates import GateResolver, Kinds
from orchestrator.definitions.compile.patterns import WrittenPattern, listed
from orchestrator.definitions.load import bundle_cache
from orchestrator.definitions.load.discovery import FOLDERS, RESERVED_NAMESPACES
from orchestrator.definitions.load.documents import Document, read_yaml
from orchestrator.definitions.load.layout import misnamed
from orchestrator.definitions.load.models import Config, Pin
from orchestrator.definitions.load.sources import Fragment, Source
from orchestrator.definitions.load.validation import read_model
from orchestrator.definitions.problems import DefinitionError, Problem
from orchestrator.journal.snapshot import ConfigSpec

CONFIG = ".modegate/config.yaml"
_UNUSABLE = "unusable-bundle"
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s;&|<>()]+)""")


@dataclass(frozen=True)
class LoadedConfig:
    """The valid parts of the config. No run may use it if `problems` holds an error."""

    model: Config
    document: Document
    gates: GateResolver
    bundles: dict[str, Path]
    patterns: list[WrittenPattern]
    problems: list[Problem]

    @property
    def pins(self) -> dict[str, Pin]:
        return {name: pin for name, pin in self.model.bundles.items() if isinstance(pin, Pin)}

    @property
    def unusable_bundles(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.rule == _UNUSABLE]

    def spec(self, root: Path, mounts: list[str]) -> ConfigSpec:
        model = self.model
        spec = ConfigSpec(
            default_workflow=model.default_workflow,
            gate_policy=model.gate_policy,
            gates={name: gate.spec() for name, gate in self.gates.configured.items()},
            commands={" ".join(words.split()): does for words, does in model.commands.items()},
            tools=model.tools,
            protect=[*model.protect, *self._bundle_patterns(root)],
            secrets=model.secrets,
            sandbox=model.sandbox,
            mounts=mounts,
        )
        if waivers := model.waivers:
            spec["waivers"] = {"by": waivers.by, "count": waivers.count}
        if model.store:
            spec["store"] = model.store
        if model.target:
            spec["target"] = model.target
        if model.observe:
            spec["observe"] = True
        if notify := model.notify:
            spec["notify"] = {"run": notify.run, "url": notify.url, "timeout": notify.timeout}
            spec["protect"] += _files_named(notify.run, root)
        return spec

    def _bundle_patterns(self, root: Path) -> list[str]:
        patterns = []
        for name, folder in self.bundles.items():
            if not isinstance(written := self.model.bundles[name], str):
                continue  # it is in the state folder, which is always protected
            # If the project lies inside the bundle, protect only the folders of definitions, so
            # that an agent can still change the project's code.
            parts = FOLDERS if root.is_relative_to(folder) else ("",)
            patterns += [os.path.normpath(os.path.join(written, part)) for part in parts]
        return patterns


def _files_named(command: str, root: Path) -> list[str]:
    """The project's files among a command's words. It runs unjudged, so no agent may edit them."""
    return [f"./{path}" for path in relative_words(command) if os.path.isfile(root / path)]


def relative_words(command: str) -> list[str]:
    words = ("".join(found) for found in _WORD.findall(command))
    return list(dict.fromkeys(os.path.normpath(word) for word in words if not os.path.isabs(word)))


def load_config(root: Path, kinds: Kinds, path: Path | None = None) -> LoadedConfig:
    """Load the project's config, or the file at `path` instead."""
    path = path or root / CONFIG
    label = CONFIG if path == root / CONFIG else os.path.relpath(path, root)
    source = Source(path, label, label)
    document, problems = Document(source), list(misnamed(root))
    try:
        if os.path.lexists(path):
            document = read_yaml(Fragment(source, source.text))
    except DefinitionError as error:
        problems += error.problems
    model = read_model(Config, document, problems) or Config()
    gates = GateResolver(kinds, root)
    gates.configure(model.gates, document, problems)
    patterns = [
        *listed(document, ("protect",), model.protect, "protect"),
        *listed(document, ("secrets",), model.secrets, "secrets"),
    ]
    problems += (problem for pattern in patterns for problem in pattern.problems(root))
    bundles = _bundles(root, model, document, problems)
    return LoadedConfig(model, document, gates, bundles, patterns, problems)


def _bundles(
    root: Path, model: Config, document: Document, problems: list[Problem]
) -> dict[str, Path]:
    bundles = {}
    for name, written in model.bundles.items():
        if name in RESERVED_NAMESPACES:
            message = f"the namespace '{name}' is Modegate's own; choose another"
            problems.append(document.key_at("bundles", name).problem("invalid-value", message))
        elif isinstance(written, Pin):
            if why := _why_unusable(name, written.rev):
                problems.append(document.key_at("bundles", name).problem(_UNUSABLE, why))
            else:
                bundles[name] = bundle_cache.files_of_commit(written.rev)
        elif os.path.isdir(folder := os.path.normpath(root / os.path.expanduser(written))):
            bundles[name] = Path(folder)
        else:
            message = f"there is no folder '{written}'; give it relative to the project's root"
            if "://" in written or written.endswith(".git"):  # it may hold a token
                message = "a repository is given as {git: URL, rev: COMMIT}; a folder as its path"
            problems.append(document.at("bundles", name).problem("invalid-value", message))
    return bundles


def _why_unusable(name: str, rev: str) -> str | None:
    if not bundle_cache.folder_of_commit(rev).exists():
        fault = "is not on this machine"
    elif edit := bundle_cache.fault(rev):
        fault = f"has been changed on this machine ({edit})"
    else:
        return None
    return f"bundle {name} at {rev[:12]} {fault}; a person runs `modegate bundle fetch`"
