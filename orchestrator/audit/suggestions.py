"""The lines that would have spared a project most of its prompts: `modegate suggest`.

Each candidate is tried on the recorded calls, so its counts are those of a replay.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.audit.reading.observed import WouldHaveStopped
from orchestrator.audit.reading.timeline import call_text
from orchestrator.definitions.catalog import Catalog
from orchestrator.errors import BadInput
from orchestrator.gates.registry import kinds
from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.journal.home import state_home
from orchestrator.journal.snapshot import Snapshot
from orchestrator.policy.addresses import host_of
from orchestrator.policy.call_kinds import command_start
from orchestrator.policy.decide import judge
from orchestrator.policy.effects import EXECUTE, HTTP, ON_PATHS, RAW_EVAL, REMOTE_READ, lineage
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.rules import tier_of
from orchestrator.policy.shell import table
from orchestrator.policy.tools import READING_VERBS, Call

CONFIG = ".modegate/config.yaml"
_MOST_TRIED, _MOST_SHOWN = 25, 8
_GUARDED = {"git.push", "git.force_push", "deploy.production", "db.drop", "secrets.view"}
# What these do is decided by their arguments, so an entry for one would lift far too much.
_NEVER = ("curl", "wget", "git", "ssh", "gh api", "glab api", "docker run", "sudo")


@dataclass(frozen=True)
class Line:
    """One entry under `commands` or `tools` in the config, or under `safe` in a mode."""

    key: str
    name: str
    value: str  # a capability; for `safe`, the mode

    @property
    def file(self) -> str:
        return f".modegate/modes/{self.value}.md" if self.key == "safe" else CONFIG

    @property
    def text(self) -> str:
        if self.key == "safe":
            return f"- {json.dumps(f'{HTTP}({self.name}/*)')}"
        return f"{json.dumps(self.name)}: {self.value}"

    def applied(self, rules: Snapshot) -> Snapshot:
        rules = deepcopy(rules)
        if self.key != "safe":
            entries = rules["config"]["commands" if self.key == "commands" else "tools"]
            entries[self.name] = [self.value]
        elif mode := rules["modes"].get(self.value):
            scope = f"{self.name}/*"
            mode["rules"].append({"tier": "safe", "name": HTTP, "scope": scope, "source": ""})
        return rules


@dataclass(frozen=True)
class Stopped:
    """A recorded call that did not simply pass. Equal ones are judged once."""

    mode: str
    tool: str
    native: str
    input: str  # as JSON
    text: str = field(compare=False)
    cwd: str = field(compare=False)
    lines: tuple[Line, ...] = field(compare=False)


@dataclass
class Suggestion:
    file: str
    key: str
    line: str
    prompts: int
    example: str
    allows: str
    also_allows: list[str]  # recorded calls that were denied or rejected


class Suggestions:
    def __init__(self, root: Path) -> None:
        self._root, self._catalog = root, Catalog(root, kinds())
        self._rules: dict[str, Snapshot] = {}
        self._asked: Counter[Stopped] = Counter()
        self._denied: set[Stopped] = set()
        self._runs = 0
        self._observed = WouldHaveStopped()

    def add(self, record: Iterable[Event]) -> None:
        self._runs += 1
        for event in record:
            self._observed.see(event)
            if not isinstance(event, events.CallEvent):
                continue
            would = event.would if isinstance(event, events.CallObserved) else None
            if would == "ask" or isinstance(event, events.CallAsked | events.CallPending):
                self._asked[_stopped(event)] += 1
            elif would == "deny" or isinstance(event, events.CallDenied):
                self._denied.add(_stopped(event))

    def to_json(self) -> dict[str, Any]:
        """The lines that remove the most prompts first. No prompt is counted twice."""
        left = Counter({c: n for c, n in self._asked.items() if self._verdict(c) == "ask"})
        wanted: Counter[Line] = Counter()
        for call, count in left.items():
            wanted.update(dict.fromkeys(call.lines, count))
        chosen: list[Suggestion] = []
        for line, _ in wanted.most_common(_MOST_TRIED):
            freed = [c for c in left if line in c.lines and self._verdict(c, line) == "allow"]
            if freed and len(chosen) < _MOST_SHOWN:
                count = sum(left.pop(call) for call in freed)
                chosen.append(self._suggestion(line, count, freed[0].text))
        chosen.sort(key=lambda suggestion: -suggestion.prompts)
        return {
            "runs": self._runs,
            "prompts": self._asked.total(),
            "removed": sum(suggestion.prompts for suggestion in chosen),
            "suggestions": [asdict(suggestion) for suggestion in chosen],
            "observed": self._observed.rows(),
        }

    def _suggestion(self, line: Line, prompts: int, example: str) -> Suggestion:
        related = (call for call in self._denied if line in call.lines)
        also = sorted({call.text for call in related if self._verdict(call, line) == "allow"})
        if line.key == "safe":
            allows = f"fetching any page of {line.name} with the web tool, in {line.value} mode"
        else:
            modes = self._catalog.modes().items()
            where = sorted(name for name, mode in modes if tier_of(mode, line.value) == "safe")
            what = "with any arguments, and whatever it downloads, sends or runs"
            allows = f"`{line.name}` {what}, in these modes: {', '.join(where)}"
        return Suggestion(line.file, line.key, line.text, prompts, example, allows, also)

    def _verdict(self, stopped: Stopped, line: Line | None = None) -> str | None:
        if stopped.mode not in self._catalog.mode_files:
            return None
        if stopped.mode not in self._rules:
            self._rules[stopped.mode] = self._catalog.for_mode(stopped.mode)
        rules = line.applied(self._rules[stopped.mode]) if line else self._rules[stopped.mode]
        call = Call(stopped.tool, json.loads(stopped.input), stopped.cwd, stopped.native)
        try:
            run_paths = RunPaths(self._root, state_home(), rules["config"])
            return judge(call, rules, stopped.mode, run_paths).verdict
        except BadInput:
            return None


def _stopped(event: events.CallEvent) -> Stopped:
    paths = [target for kind, target, _ in event.effects if target and kind in ON_PATHS]
    given = json.dumps({**event.input, "paths": paths}, sort_keys=True)
    lines = tuple(dict.fromkeys(_candidates(event)))
    return Stopped(
        event.mode or "", event.tool, event.native, given, call_text(event), event.cwd, lines
    )


def _candidates(event: events.CallEvent) -> Iterator[Line]:
    if event.tool.startswith("mcp__"):
        reads = event.tool.rpartition("__")[2].lower().startswith(READING_VERBS)
        yield Line("tools", event.tool, REMOTE_READ if reads else EXECUTE)
    elif event.tool == "web_fetch" and host_of(url := event.input.get("url", "")):
        if site := re.match(r"https?://[\w.:-]+(?=/)", url):
            yield Line("safe", site[0], event.mode or "")
    elif event.tool == "bash":
        capabilities: dict[str, set[str]] = {}
        for capability, target, _ in event.effects:
            if target and capability not in ON_PATHS:
                capabilities.setdefault(target, set()).update(lineage(capability))
        for command, used in capabilities.items():
            start = command_start(command.split() or [""])
            if RAW_EVAL not in used and _is_narrow(start):
                only_asks = used <= {HTTP, "network.egress"}
                yield Line("commands", " ".join(start), REMOTE_READ if only_asks else EXECUTE)


def _is_narrow(start: list[str]) -> bool:
    """An entry replaces what is known of a command, so it must not hide a push or a deploy."""
    program, *words = start
    if not all(re.fullmatch(r"[\w./:@][\w./:@-]*", word) for word in start):
        return False
    if program in _NEVER or " ".join(start[:2]) in _NEVER:
        return False
    return not any(
        _GUARDED & {*row.capabilities}
        and all(word in names for word, names in zip(words, row.subcommands, strict=False))
        for row in table.rows(program)
    )
