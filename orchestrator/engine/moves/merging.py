"""Tries a unit that was built apart, and merges it if its gates pass (G3, G4).

The gates run in the run's own worktree, with the unit's change put there for as long as they take.
So they have the project's real environment, whatever its tools, and they judge the unit together
with all that was merged before it.
"""

import fcntl
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from orchestrator.engine.moves import owed
from orchestrator.engine.moves.base import follow_base
from orchestrator.engine.moves.change import worktree_of
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.outcome import Outcome
from orchestrator.engine.moves.verifying import judge
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.gates import registry
from orchestrator.gates.abilities import PerUnit
from orchestrator.gates.changes import PatternIndex
from orchestrator.gates.wording import few
from orchestrator.journal import events
from orchestrator.journal.chain import digest
from orchestrator.journal.masking import mask
from orchestrator.worktree.apart import Draft, Merge, Site

UNIT_REFUSED = "unit_refused"  # before any gate ran


def site_of(engine: Engine, run: Run, step: str, unit: str) -> Site:
    return Site(worktree_of(engine, run), site_name(run, step, unit))


def site_name(run: Run, step: str, unit: str) -> str:
    """Another plan's unit is other work, even under the same id."""
    key = digest([run.plan and run.plan.digest, step, unit])[-6:]
    return f"{run.id}-{re.sub(r'[^A-Za-z0-9]+', '_', unit)[:30]}-{key}"


@contextmanager
def taking_turns(engine: Engine, run: Run) -> Iterator[None]:
    """For the block, no other unit is tried or merged, and no worktree is made from the run's."""
    with open(engine.scratch(run.id) / "units.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def shown(engine: Engine, run: Run, step: str, unit: str) -> Iterator[None]:
    """For the block, the run's worktree has the unit's change."""
    with taking_turns(engine, run):
        site = site_of(engine, run, step, unit)
        merge = site.merge()
        with site.main.showing(*(merge.after, merge.paths) if merge else (run.base_tree, ())):
            yield


def try_unit(engine: Engine, run: Run, step: str, unit: str, actor: str) -> Outcome:
    """The engine merges a unit that passes. An agent only hears the results."""
    with taking_turns(engine, run):
        run, followed = follow_base(engine, run, actor)
        if not followed.ok:
            return followed
        view, site = run.seen_from(step, unit), site_of(engine, run, step, unit)
        merge, merges = site.merge(), actor == events.ENGINE
        if (reason := _objection(view, step, site, merge)) or not merge:
            if merges:
                with engine.ledger.writing(run.id) as entry:
                    entry.add(actor, events.UnitRefused(step=step, unit=unit, reason=mask(reason)))
            return Outcome(UNIT_REFUSED, mask(reason))
        with ExitStack() as trial:

            def keep() -> None:
                """It comes before the record, so a kill costs another trial and never the work."""
                trial.close()
                site.apply()

            trial.enter_context(site.main.showing(merge.after, merge.paths))
            gates = GateRound(engine, run.seen_from(step, unit, merge.before))
            due, passes = owed.for_unit(run, step), f"Unit {unit} passes."
            outcome = judge(gates, step, actor, due, passes, unit if merges else None, keep)
            if not (outcome.ok or outcome.checks):
                _take_edits(site, merge)
        if merges and outcome.ok:
            site.discard()
        return replace(outcome, notes=[*followed.notes, *outcome.notes])


def _objection(view: Run, step: str, site: Site, merge: Merge | None) -> str:
    unit = view.unit_at(step)
    assert unit
    if merge is None:
        return f"Nothing is left of the work on unit {unit['id']}."
    if merge.conflicts:
        return (
            f"Unit {unit['id']} conflicts with what was changed since it began, in "
            f"{', '.join(few(merge.conflicts))}."
        )
    own, changes = PatternIndex(unit["files"]), site.main.changes(view.base_tree, merge.after)
    about_a_change = any(registry.can(gate, PerUnit) for gate in view.gates(step))
    if about_a_change and unit["files"] and not any(any(own.covering(path)) for path in changes):
        return f"The agent changed none of the files of unit {unit['id']}."
    return ""


def _take_edits(site: Site, merge: Merge) -> None:
    """What a formatter made of the unit's files is the unit's, and must not stay behind."""
    main = site.main
    changed = main.compare(merge.after, main.fingerprint())
    own = set(merge.paths)
    if edits := {path: entry for path, _, entry in changed if path in own}:
        entries = {path: entry for path, entry in (merge.entries | edits).items() if entry}
        if site.is_open:
            site.put(entries, edits, site.root)
        else:
            site.keep(Draft(merge.before, main.compose(entries)))
        site.put(merge.entries, edits, main.root)
