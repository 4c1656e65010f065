"""Tool policies that do not do what their author expects."""

from collections.abc import Iterator

from orchestrator.definitions.compile.modes import LoadedMode
from orchestrator.definitions.load.sources import Location
from orchestrator.definitions.problems import Problem
from orchestrator.journal.snapshot import ModeSpec
from orchestrator.policy.effects import EXECUTE, READ, WRITE
from orchestrator.policy.rules import default_rule, tier_of, tool_rule

_READS = (
    READ,
    "git.read",
    "git.diff",
    "git.blame",
    "read_file",
    "grep",
    "glob",
    "Read",
    "Grep",
    "Glob",
)
_UNASKED = ("safe", "warn")


def lint(mode: LoadedMode) -> Iterator[Problem]:
    yield from _shell_bypass(mode)
    yield from _unusable_contributions(mode)
    for index, entry in enumerate(mode.model.tools.confirm):
        if entry in _READS:
            location = mode.document.at("mode", "tools", "confirm", index)
            message = f"'{entry}' will ask at every read, and people stop reading; make it safe"
            yield location.problem("confirm-on-read", message)


def _shell_bypass(mode: LoadedMode) -> Iterator[Problem]:
    spec = mode.spec
    shell = tool_rule(spec, ["bash", "Bash"])
    if not _denies_file_tools(spec) or (shell and shell["tier"] not in _UNASKED):
        return
    if tier_of(spec, WRITE) in _UNASKED or tier_of(spec, EXECUTE) in _UNASKED:
        message = (
            "this mode denies the file tools, but the shell can still write; "
            f"block {WRITE} and {EXECUTE}, and commands that only read will still run"
        )
        yield _shell_entry(mode).problem("shell-bypass", message)


def _denies_file_tools(spec: ModeSpec) -> bool:
    scoped = any(r["name"] == WRITE and r["scope"] and r["tier"] != "block" for r in spec["rules"])
    for names in (["write_file", "Write"], ["edit_file", "Edit"]):
        own = tool_rule(spec, names)
        if own and own["tier"] == "block":
            continue
        if scoped or tier_of(spec, WRITE, own["name"] if own else names[0]) != "block":
            return False
    return True


def _shell_entry(mode: LoadedMode) -> Location:
    for tier in _UNASKED:
        for index, entry in enumerate(getattr(mode.model.tools, tier)):
            if entry in ("bash", EXECUTE):
                return mode.document.at("mode", "tools", tier, index)
    return mode.document.at("mode", "default_action")


def _unusable_contributions(mode: LoadedMode) -> Iterator[Problem]:
    given = mode.model.contributes
    for key, tools, rule in (
        ("agents", ["delegate", "Agent", "Task"], "agents-without-delegate"),
        ("skills", ["load_skill", "Skill"], "skills-without-load"),
    ):
        tier = (tool_rule(mode.spec, tools) or default_rule(mode.spec))["tier"]
        if getattr(given, key) and tier == "block":
            message = f"this mode has {key} but blocks '{tools[0]}'; add it under 'safe'"
            yield mode.document.key_at("mode", "contributes", key).problem(rule, message)
