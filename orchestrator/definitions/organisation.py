"""An organisation's policy: finding its files, reading them, and what they ask of a workflow."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, Field

from orchestrator.definitions.compile.gates import Kinds
from orchestrator.definitions.compile.modes import entry_warning, split_entry
from orchestrator.definitions.compile.patterns import WrittenPattern, listed
from orchestrator.definitions.compile.step_orders import is_skippable
from orchestrator.definitions.compile.workflow_checks import SEAL
from orchestrator.definitions.fields import Strict
from orchestrator.definitions.load.documents import Document, read_yaml
from orchestrator.definitions.load.models import Names, Text, Texts
from orchestrator.definitions.load.sources import Fragment, Location, Source
from orchestrator.definitions.load.validation import read_model
from orchestrator.definitions.problems import DefinitionError, Problem, hint
from orchestrator.journal.snapshot import GateSpec, OrganisationSpec, StepSpec, WorkflowSpec
from orchestrator.policy.effects import BROADER, ON_PATHS
from orchestrator.policy.patterns import matches
from orchestrator.policy.sensitive import POLICY_VARIABLE as VARIABLE
from orchestrator.policy.shell import table
from orchestrator.policy.tools import INFRASTRUCTURE, KNOWN

SYSTEM_FILE = Path("/etc/modegate/policy.yaml")
# Only a pattern that is meant for every file covers one of these.
_ANY_FILE = ("\1.\1", "\1/\1.\1")


def _version(text: str) -> str:
    try:
        Version(text)
    except InvalidVersion:
        raise ValueError(f"'{text}' is not a version; write one such as \"0.1\"") from None
    return text


class OrganisationPolicy(Strict):
    """$MODEGATE_POLICY or /etc/modegate/policy.yaml. It can only tighten a project's rules."""

    require: Names = Field([], description="Kinds of gate that every workflow must run")
    block: Texts = Field([], description="Capabilities and tools that are denied in every mode")
    protect: Texts = Field([], description="Paths that no run may change")
    unwaivable: Names = Field([], description="Kinds of gate that nobody may waive")
    min_version: Annotated[Text, AfterValidator(_version)] | None = Field(
        None, description="The oldest Modegate that may start a run"
    )


def files_in_force(given: Iterable[Path] = ()) -> list[Path]:
    """The machine's, the variable's and those given. One that is named counts even if missing."""
    try:
        os.lstat(SYSTEM_FILE)
        system = [SYSTEM_FILE]
    except (FileNotFoundError, NotADirectoryError):
        system = []
    except OSError:  # it may be there, in a folder that this user cannot enter
        system = [SYSTEM_FILE]
    files = (*system, _named_file(), *given)
    return list(dict.fromkeys(Path(os.path.abspath(file)) for file in files if file))


def _named_file() -> Path | None:
    named = os.environ.get(VARIABLE)
    return Path(os.path.abspath(os.path.expanduser(named))) if named else None


def is_older(actual: str, wanted: str | None) -> bool:
    return wanted is not None and Version(actual) < Version(wanted)


def lacking_rules(policy: OrganisationSpec, others: Collection[Mapping[str, Any]]) -> list[str]:
    """The entries of a policy that none of the others has."""
    return [
        f"{key}: {entry}"
        for key in ("require", "block", "protect", "unwaivable")
        for entry in policy[key]
        if not any(entry in other[key] for other in others)
    ]


class Organisation:
    """The policies in some files, all of which hold. No run may start while it has `problems`."""

    def __init__(self, files: Sequence[Path], kinds: Kinds, root: Path) -> None:
        self._kinds, self._root = kinds, root
        self.policies: dict[str, OrganisationSpec] = {}  # by path
        self.mistakes: list[Problem] = []  # in the files themselves
        self._too_old: list[Problem] = []
        for file in files:
            try:
                self._read(file)
            except DefinitionError as error:
                self.mistakes += error.problems
        self.mistakes = [problem.within("the organisation's policy") for problem in self.mistakes]

    @property
    def problems(self) -> list[Problem]:
        return [*self.mistakes, *self._too_old]

    def unmet_by(self, workflow: WorkflowSpec, source: Source) -> Iterator[Problem]:
        for path, policy in self.policies.items():
            for kind in policy["require"]:
                lacks = [
                    self._lack(place, step, gate)
                    for place, step in workflow["steps"].items()
                    for gate in step["gates"]
                    if gate["kind"] == kind
                ]
                if None not in lacks:
                    why = lacks[0] if lacks else "no step has one; add it to a step's 'gates'"
                    message = (
                        f"the organisation's policy ({path}) requires a gate of kind '{kind}' "
                        f"that judges every change, and {why}"
                    )
                    yield Location(source).problem("missing-requirement", message)

    def _lack(self, place: str, step: StepSpec, gate: GateSpec) -> str | None:
        """Why a run could finish on files that this gate has not judged."""
        name, options = f"'{gate['name']}'", gate["options"]
        if gate["skip"] is not None:
            return f"{name} is skipped ({gate['skip']}); remove its 'skip' from the config or step"
        # A workflow is sealed even if the step with the seal was skipped.
        if step.get("after_seal") or (is_skippable(step) and gate["kind"] != SEAL):
            return f"step '{place}' may not run before the finish; add {name} to one that does"
        if options.get("paths"):
            return f"{name} runs only for its 'paths'; remove them, or add such a gate with none"
        if gate["recheck"] is False and self._kinds[gate["kind"]].recheck != "never":
            return f"{name} is not checked on the final files; remove its 'recheck: false'"
        for pattern in options.get("exclude") or ():
            if any(matches(pattern, path) for path in _ANY_FILE):
                return f"{name} excludes '{pattern}'; name only the files that are meant"
        return None

    def _read(self, file: Path) -> None:
        source = Source(file, file.name, str(file))
        if not os.path.exists(file):
            named_by = f"${VARIABLE}" if file == _named_file() else "its path"
            message = f"the file is missing or out of reach; restore it, or correct {named_by}"
            raise DefinitionError([Problem(str(file), 1, 1, "unreadable-file", message, "", file)])
        document = read_yaml(Fragment(source, source.text))
        if document.data is None:  # as a failed download leaves it
            message = "the file holds nothing; restore it, or write {} for no rules"
            raise Location(source).failure("invalid-value", message)
        if (model := read_model(OrganisationPolicy, document, self.mistakes)) is None:
            return
        self.mistakes += self._slips(model, document)
        if is_older(own := version("modegate"), model.min_version):
            message = (
                f"the organisation's policy needs Modegate {model.min_version} or later, and this "
                f"is {own}; upgrade it"
            )
            self._too_old.append(document.at("min_version").problem("invalid-value", message))
        self.policies[str(file)] = OrganisationSpec(
            name=file.name,
            require=[kind for kind in model.require if kind in self._kinds],
            block=[_spelling(entry) for entry in model.block],
            protect=model.protect,
            unwaivable=model.unwaivable,
            min_version=model.min_version,
        )

    def _slips(self, model: OrganisationPolicy, document: Document) -> Iterator[Problem]:
        """Each is an error, as a rule that matches nothing would go unnoticed in every project."""
        for key in ("require", "unwaivable"):
            for index, kind in enumerate(getattr(model, key)):
                if kind not in self._kinds:
                    message = f"there is no kind of gate '{kind}'{hint(kind, self._kinds)}"
                    yield document.at(key, index).problem("unknown-gate", message)
        for pattern in listed(document, ("protect",), model.protect, "protect"):
            yield from pattern.problems(self._root)
        for index, entry in enumerate(model.block):
            (name, scope), location = split_entry(entry), document.at("block", index)
            if slip := entry_warning(name, scope) or _no_tool(name):
                yield location.problem("invalid-value", slip)
            elif name in INFRASTRUCTURE:
                yield location.problem("invalid-value", f"every run needs '{name}'; remove it")
            elif scope and name in ON_PATHS and not scope.startswith("$"):
                yield from WrittenPattern(scope, "limit", location).problems(self._root)


def _no_tool(name: str) -> str | None:
    """Any plain word is read as a tool's name, so `deploy` or `curl` would block nothing."""
    if family := [each for each in BROADER if each.startswith(f"{name}.")]:
        return f"'{name}' alone is no capability; choose from {', '.join(family)}"
    if name not in KNOWN and table.rows(name):
        return (
            f"'{name}' is a program, not a tool or a capability; `modegate explain --shell COMMAND`"
            " names the capability to block"
        )
    return None


def _spelling(entry: str) -> str:
    name, scope = split_entry(entry)
    return f"{name}({scope})" if scope else name
