"""An author's scenarios, judged by the engine's policy and edges. Nothing runs or is recorded."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.fields import Strict
from orchestrator.definitions.language.evaluation import Change, EvaluationError
from orchestrator.definitions.language.paths import path_taken
from orchestrator.definitions.load.documents import read_yaml
from orchestrator.definitions.load.models import Name, Names, Text, Texts
from orchestrator.definitions.load.sources import Fragment, Location, Source
from orchestrator.definitions.load.validation import duplicate_keys, validate
from orchestrator.definitions.problems import DefinitionError, NotFound, hint, route
from orchestrator.engine.moves import consent, machine
from orchestrator.engine.moves.refusals import MoveDenied
from orchestrator.engine.run.move_table import AGENT, CLEAR, Intent
from orchestrator.engine.run.opening import first_event
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput
from orchestrator.journal.snapshot import Snapshot
from orchestrator.policy.decide import judge
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.tools import Call
from orchestrator.worktree.documentation import is_prose

_OF_A_PATH = frozenset({"inputs", "outputs", "change", "path"})


class GivenChange(Strict):
    files: Texts = Field([])
    lines: StrictInt = Field(0, ge=0)


class Scenario(Strict):
    """One thing that an agent tries and the answer that it should get, or a run's whole path."""

    name: str | None = None
    mode: Name | None = None
    workflow: Name | None = None
    step: Name | None = Field(None, description="The steps that it needs count as finished")
    plan: Texts = Field([], description="The files that $plan stands for")
    shell: Text | None = None
    tool: Text | None = None
    input: dict[str, Any] = Field({})
    set: Name | None = Field(None, description="The mode or step that the agent asks for")
    clear: StrictBool = False
    expect: Literal["allow", "warn", "ask", "deny"] | None = None
    inputs: dict[str, Any] = Field({})
    outputs: dict[str, Any] = Field({}, description="What each step delivers")
    change: GivenChange = GivenChange()
    path: Names = Field([], description="The steps that should run, once for each item")

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        given = self.model_fields_set - {"name", "workflow"}
        if given & _OF_A_PATH:
            if not (self.workflow and "path" in given):
                raise ValueError("to test a path, give 'workflow' and 'path'")
            if others := sorted(given - _OF_A_PATH):
                raise ValueError(f"a scenario with 'path' takes no '{others[0]}'; remove it")
            return self
        if not self.expect:
            raise ValueError("'expect' is missing")
        if bool(self.mode) == bool(self.workflow) or bool(self.step) != bool(self.workflow):
            raise ValueError("give either 'mode', or 'workflow' and 'step'")
        if sum(map(bool, (self.shell, self.tool, self.set, self.clear))) != 1:
            raise ValueError("give exactly one of 'shell', 'tool', 'set' and 'clear'")
        return self

    @property
    def title(self) -> str:
        if not self.expect:
            return self.name or f"{self.workflow}: {route(self.path)}"
        tried = self.shell or self.tool or (f"set {self.set}" if self.set else "clear")
        return self.name or f"{self.mode or self.step}: {tried}"


class ScenarioFile(Strict):
    """.modegate/scenarios/NAME.yaml."""

    scenarios: list[Scenario] = Field(min_length=1)


@dataclass(frozen=True)
class Result:
    name: str
    source: str
    passed: bool
    detail: str = ""


class ScenarioRunner:
    def __init__(self, catalog: Catalog, home: str) -> None:
        self.root, self.home, self.modes = str(catalog.root), home, catalog.mode_files
        self._for_mode = cache(catalog.for_mode)
        self._for_workflow = cache(catalog.for_workflow)

    def run(self, source: Source) -> Iterator[Result]:
        document = read_yaml(Fragment(source, source.text))
        problems = duplicate_keys(document)
        file = validate(ScenarioFile, document, problems, document.data or {})
        if problems or file is None:
            raise DefinitionError(problems)
        for index, scenario in enumerate(file.scenarios):
            location = document.at("scenarios", index)
            fault = (self._wrong_answer if scenario.expect else self._wrong_path)(
                scenario, location
            )
            yield Result(scenario.title, f"{source.shown}:{location.line}", not fault, fault)

    def _wrong_answer(self, scenario: Scenario, location: Location) -> str:
        run = self._run_at(scenario, location)
        moving = scenario.set or scenario.clear
        verdict, why = _move(run, scenario) if moving else self._call(run, scenario)
        return (
            ""
            if verdict == scenario.expect
            else f"expected {scenario.expect}, got {verdict}. {why}"
        )

    def _wrong_path(self, scenario: Scenario, location: Location) -> str:
        workflow = self._snapshot(scenario, location)["workflow"]
        assert workflow is not None  # the model demands one
        files = scenario.change.files
        change = Change(files, scenario.change.lines, bool(files) and all(map(is_prose, files)))
        try:
            taken = path_taken(workflow, scenario.inputs, scenario.outputs, change)
        except EvaluationError as error:
            return f"the run would stop. {error}"
        except BadInput as error:
            raise location.failure("invalid-value", str(error)) from None
        expected, got = (route(steps) or "no step" for steps in (scenario.path, taken))
        return "" if taken == scenario.path else f"expected {expected}, got {got}"

    def _snapshot(self, scenario: Scenario, location: Location) -> Snapshot:
        try:
            workflow = scenario.workflow
            return self._for_workflow(workflow) if workflow else self._for_mode(scenario.mode)
        except NotFound as error:
            raise location.failure(
                "unknown-workflow" if workflow else "unknown-mode", str(error)
            ) from None

    def _run_at(self, scenario: Scenario, location: Location) -> Run:
        """A run as an agent would have left it on reaching the scenario's mode or step."""
        here = scenario.step or scenario.mode or ""
        run = simulated_run(self.root, self._snapshot(scenario, location), here)
        if scenario.workflow:
            if here not in run.steps:
                message = f"there is no step '{here}'{hint(here, run.steps)}"
                raise location.failure("unknown-step", message)
            if not run.steps[here]["mode"]:
                message = f"step '{here}' is a command, so no agent stands in it"
                raise location.failure("invalid-value", message)
            run.done = dict.fromkeys(machine.steps_before(run, here), 0)
        # A misspelt target would otherwise pass as the denial that was expected.
        if scenario.set and scenario.set not in (known := {*self.modes, *run.steps}):
            message = f"there is no mode or step '{scenario.set}'{hint(scenario.set, known)}"
            raise location.failure("unknown-mode", message)
        return run

    def _call(self, run: Run, scenario: Scenario) -> tuple[str, str]:
        given = scenario.input if scenario.tool else {"command": scenario.shell}
        call = Call.named(scenario.tool or "bash", given, self.root)
        run_paths = RunPaths(self.root, self.home, run.snapshot["config"])
        decision = judge(
            call, run.snapshot, run.mode_name() or "", run_paths, scenario.plan or None
        )
        return decision.verdict, decision.reason


def simulated_run(root: str, snapshot: Snapshot, place: str) -> Run:
    """A run that exists only in memory."""
    return Run(first_event("scenario", root, snapshot, place, "test"))


def _move(run: Run, scenario: Scenario) -> tuple[str, str]:
    """The answer to a move whose gates pass."""
    name = scenario.set
    intent = machine.intent_to_set(run, AGENT, name) if name else Intent(CLEAR, AGENT, run.place)
    try:
        move = machine.judge(run, intent)
    except MoveDenied as denied:
        return "deny", str(denied)
    if needed := consent.missing(run, move):
        return {"warned": "warn", "approval_required": "ask"}.get(needed.code, "deny"), needed.why
    return "allow", "The move is allowed once its gates pass."
