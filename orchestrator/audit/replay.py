"""Recorded calls, judged again by the modes as they are now: `modegate replay`.

Each call is judged twice, by its run's pinned rules and by today's, from the same recorded facts.
So a difference comes from the rules, and never from masking or from files that have since moved.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from orchestrator.audit.reading.timeline import call_text
from orchestrator.audit.verifying.checker import MALFORMED
from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.load.discovery import folder_of
from orchestrator.engine.calls.apart import UnitPaths
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput, StoreDamaged
from orchestrator.gates.registry import kinds
from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.journal.home import state_home
from orchestrator.journal.snapshot import Snapshot
from orchestrator.policy.decide import Decision, judge
from orchestrator.policy.effects import ON_PATHS, READ, SECRET, Effect
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.tools import Call, described, effects_of

# Decided before any mode was consulted.
_UNJUDGED = ("bad-input", "step-over", "between-steps", "no-mode")


class Replay:
    def __init__(self, root: Path, drafts: Sequence[Path] = ()) -> None:
        if stray := [draft for draft in drafts if folder_of(draft) not in ("modes", "config")]:
            raise BadInput(
                f"{stray[0]} is not taken for a mode or a config, so it would change nothing. "
                "Give a mode as NAME.md, or a config as a file whose name starts with 'config'."
            )
        self._catalog = Catalog(root, kinds(), drafts)
        self._config = self._catalog.config()
        self._snapshots: dict[str, Snapshot] = {}
        self._changes: dict[tuple[str, ...], dict[str, Any]] = {}
        self._missing: Counter[str] = Counter()
        self._runs = self._calls = 0
        self._drafts = [draft for draft in drafts if folder_of(draft) == "modes"]
        self._used: set[str] = set()
        for draft in self._drafts:
            self._rules(draft.stem)  # its mistakes are reported even if no run used it

    def add(self, run_id: str, record: Iterable[Event]) -> None:
        self._runs += 1
        remaining = iter(record)
        try:
            started = next(remaining)
            if not isinstance(started, events.RunStarted):
                raise ValueError("the record does not begin with the run's start")
            run = Run(started)
            then, now = self._paths(run)
            for event in remaining:
                if isinstance(event, events.CallEvent) and event.rule not in _UNJUDGED:
                    session = event.actor.removeprefix("agent:").partition("/")[0]
                    if agent := run.apart.get(session):
                        self._compare(run.seen_by(session), event, *self._paths(run, agent.root))
                    else:
                        self._compare(run, event, then, now)
                run.apply(event)
                if isinstance(event, events.RunRelocated):
                    then, now = self._paths(run)
        except MALFORMED as error:
            message = f"Run {run_id} cannot be replayed. See why with `modegate verify {run_id}`."
            raise StoreDamaged(message) from error

    def to_json(self) -> dict[str, Any]:
        """Like calls are counted together, and each change points at its first."""
        return {
            "runs": self._runs,
            "calls": self._calls,
            "changes": sorted(self._changes.values(), key=lambda change: -change["calls"]),
            "missing_modes": dict(self._missing),
            "unused_drafts": [str(draft) for draft in self.unused_drafts()],
        }

    def unused_drafts(self) -> list[Path]:
        """Drafts of modes in which no replayed call was made, and of which nothing was learnt."""
        return [draft for draft in self._drafts if draft.stem not in self._used]

    def _paths(self, run: Run, apart: str | None = None) -> tuple[RunPaths, RunPaths]:
        """By the run's own config, and by today's."""
        then, home = run.snapshot["config"], state_home()
        if apart:
            return UnitPaths(apart, home, then, run.root), UnitPaths(
                apart, home, self._config, run.root
            )
        return RunPaths(run.root, home, then), RunPaths(run.root, home, self._config)

    def _rules(self, mode: str) -> Snapshot | None:
        """Today's definitions, if they still have this mode."""
        if mode not in self._snapshots and mode in self._catalog.mode_files:
            self._snapshots[mode] = self._catalog.for_mode(mode)
        return self._snapshots.get(mode)

    def _compare(self, run: Run, event: events.CallEvent, then: RunPaths, now: RunPaths) -> None:
        name, scope = event.mode or "", run.scope(run.place)
        self._calls += 1
        self._used.add(name)
        if (today := self._rules(name)) is None:
            self._missing[name] += 1
            return
        paths = [target for kind, target, _ in event.effects if target and kind in ON_PATHS]
        call = Call(event.tool, {**event.input, "paths": paths}, event.cwd, event.native)
        analyse, granted = _means_something_else(call, then, now), name != run.mode_name(event.step)

        def decide(rules: Snapshot, run_paths: RunPaths) -> Decision:
            effects = _effects(call, event, run_paths, analyse)
            return judge(call, rules, name, run_paths, scope, granted=granted, effects=effects)

        before, after = decide(run.snapshot, then), decide(today, now)
        if before.verdict != after.verdict:
            change = {"mode": name, "call": call_text(event), "before": before.verdict}
            change |= {"after": after.verdict, "rule": after.rule}
            first = {**change, "reason": after.reason, "run": run.id, "seq": event.seq, "calls": 0}
            self._changes.setdefault(tuple(change.values()), first)["calls"] += 1


def _means_something_else(call: Call, then: RunPaths, now: RunPaths) -> bool:
    """Whether the config now describes this call differently, so that its effects may differ."""
    if call.tool == "bash" and then.config["commands"] != now.config["commands"]:
        return True
    return described(call, then.config) != described(call, now.config)


def _effects(
    call: Call, event: events.CallEvent, run_paths: RunPaths, analyse: bool
) -> list[Effect]:
    if analyse:
        try:
            return effects_of(call, run_paths)
        except BadInput:
            pass  # a command that was shortened for the record may no longer parse
    effects = [Effect(*effect) for effect in event.effects]
    read = {e.target for e in effects if e.capability == READ and e.target}
    # Which of the files that were read are secret is the config's to say.
    kept = [e for e in effects if not (e.capability == SECRET and e.target in read)]
    return kept + [Effect(SECRET, path) for path in sorted(read) if run_paths.secret(path)]
