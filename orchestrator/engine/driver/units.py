"""The units of a `parallel` step: which are built apart, and the worktrees of their agents."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from orchestrator.definitions.artifacts import Plan
from orchestrator.engine.driver.agents import Agent
from orchestrator.engine.driver.history import History
from orchestrator.engine.driver.schedule import edits_files, goes_alone
from orchestrator.engine.driver.unit_order import UnitOrder
from orchestrator.engine.moves.change import worktree_of
from orchestrator.engine.moves.merging import site_name, site_of, taking_turns
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.errors import ModegateError
from orchestrator.gates import registry
from orchestrator.gates.changes import PatternIndex
from orchestrator.gates.environment.manifests import is_manifest
from orchestrator.gates.wording import few
from orchestrator.journal.shapes import PlannedUnit
from orchestrator.policy.patterns import has_wildcard
from orchestrator.worktree import apart
from orchestrator.worktree.apart import Site


@dataclass(frozen=True)
class Opened:
    """A worktree that is ready for its agent. `notes` say what it has of earlier attempts."""

    site: Site
    agent: Agent
    notes: list[str]


class Units:
    def __init__(
        self, engine: Engine, history: History, jobs: int, warn: Callable[[str], None]
    ) -> None:
        self._engine, self._history, self._warn = engine, history, warn
        self._one_by_one = jobs == 1
        self._orders: dict[tuple[str, int], UnitOrder] = {}  # by visit
        self._in_place: dict[tuple[str, ...], bool] = {}  # by a unit's files

    def step(self, run: Run) -> str | None:
        """The open step that has units to build at once, if it is that step's turn."""
        step = run.open[0] if run.open else ""
        if step not in run.steps or not run.steps[step].get("parallel") or step in run.flow.groups:
            return None
        # An artifact is about the run's own files, and an open reader must see none change.
        delivers = any(registry.declared(gate).artifact for gate in run.gates(step))
        fits = edits_files(run, step) and all(goes_alone(run, each) for each in run.open)
        return step if fits and not delivers and run.active_unit(step) is not None else None

    def built(self, run: Run, step: str) -> Iterator[str]:
        """The units whose agent has ended well, and that are not merged."""
        if not self._is_begun_in_place(run, step):
            built = self._history.built
            yield from (unit["id"] for unit in run.units_left(step) if (step, unit["id"]) in built)

    def ready(self, run: Run, step: str) -> Iterator[str]:
        """The units that may have a worktree now, those that have one included."""
        if self.goes_in_place(run, step):
            return
        left = {unit["id"]: unit for unit in run.units_left(step)}
        if (visit := (step, run.visits[step].seq)) not in self._orders:
            assert run.plan
            self._orders[visit] = UnitOrder(Plan.model_validate(run.plan.artifact))
        for unit in self._orders[visit].ready(list(left)):
            if not self._needs_the_real_worktree(run, left[unit]):
                yield unit

    def goes_in_place(self, run: Run, step: str) -> bool:
        """Whether the first unit that is left is built alone, in the run's own worktree."""
        if self._one_by_one or self._is_begun_in_place(run, step):
            return True
        return self._needs_the_real_worktree(run, run.units_left(step)[0])

    def open(self, view: Run, step: str, agent: Agent, *, strayed: bool) -> Opened | None:
        """None if no agent can work apart here. The units then go one by one."""
        unit = view.unit_at(step)
        assert unit
        site = site_of(self._engine, view, step, unit["id"])
        why: object = apart.obstacle(site.main.root)
        try:
            if not why:
                with taking_turns(self._engine, view):
                    strays = _strays(view, unit, site) if strayed else []
                    drafted = site.main.changes(*draft) if (draft := site.draft()) else {}
                    conflicts = site.open(without=strays)
                kept = [path for path in drafted if path not in {*strays, *conflicts}]
                return Opened(site, agent.at(site.root), _notes(kept, strays, conflicts))
        except ModegateError as error:
            site.close()
            why = error
        self._one_by_one = True
        self._warn(f"Step {step} builds its units one by one: {str(why).rstrip('.')}.")
        return None

    def bring_home(self, run: Run, step: str) -> None:
        """A unit that was begun apart goes on from that work in the run's own worktree."""
        if run.steps[step].get("parallel") and (unit := run.unit_at(step)):
            with taking_turns(self._engine, run):
                site = site_of(self._engine, run, step, unit["id"])
                site.apply(without=_strays(run, unit, site))
                site.discard()

    def clear_up(self, run: Run) -> None:
        """With no agent at work: removes each worktree, and undoes a trial that was cut short."""
        if run.outcome or not any(step.get("parallel") for step in run.steps.values()):
            return
        merged = {site_name(run, step, unit) for step in run.merged for unit in run.merged[step]}
        with taking_turns(self._engine, run):
            (main := worktree_of(self._engine, run)).swaps.recover()
            for site in Site.all(main):
                site.close()
                if site.name in merged:
                    site.discard()

    def _is_begun_in_place(self, run: Run, step: str) -> bool:
        return self._history.in_place.get(step) == run.units_left(step)[0]["id"]

    def _needs_the_real_worktree(self, run: Run, unit: PlannedUnit) -> bool:
        """Its agent may have to install packages, or to `git add -f` a file."""
        named = tuple(path for path in unit["files"] if not has_wildcard(path))
        if named not in self._in_place:
            root = self._engine.root
            self._in_place[named] = any(map(is_manifest, named)) or apart.any_ignored(root, named)
        return self._in_place[named]


def _strays(run: Run, unit: PlannedUnit, site: Site) -> list[str]:
    """The draft's files that are not the unit's, and that no person has let it change."""
    draft, own = site.draft(), PatternIndex([*unit["files"], *run.allowed_paths])
    changes = site.main.changes(*draft) if draft else {}
    return [p for p in changes if not any(own.covering(p)) and (p, changes[p]) not in run.adopted]


def _notes(kept: list[str], strays: list[str], conflicts: list[str]) -> list[str]:
    causes = {
        "An earlier agent's changes to these files are here already. Go on from them": kept,
        "Nothing is left to undo outside this unit, as Modegate has put these files back": strays,
        "These files now have the other change, and not this unit's. Make yours again": conflicts,
    }
    return [f"{cause}: {', '.join(few(paths))}." for cause, paths in causes.items() if paths]
