"""What an agent delivers with `mode(submit)`."""

from typing import Annotated, Literal

import networkx as nx
from pydantic import Field, StringConstraints

from orchestrator.definitions.fields import Strict

MAX_UNITS = 10_000

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Unit(Strict):
    id: Text
    needs: list[Text] = []
    reads: list[Text] = []
    writes: list[Text] = []
    tests: list[Text] = Field([], description="Test files or path::name ids; writable too")
    removes_tests: list[Text] = Field([], description="Tests that may vanish or become skipped")
    acceptance: Text

    @property
    def files(self) -> list[str]:
        """The paths and patterns that this unit may write."""
        tests = (test.partition("::")[0] for test in [*self.tests, *self.removes_tests])
        return list(dict.fromkeys([*self.writes, *tests]))


class Plan(Strict):
    goal: Text
    units: list[Unit] = Field(min_length=1, max_length=MAX_UNITS)

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(path for unit in self.units for path in unit.files))

    def graph(self) -> "nx.DiGraph[str]":
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(unit.id for unit in self.units)
        graph.add_edges_from((need, unit.id) for unit in self.units for need in unit.needs)
        return graph

    def ordered(self) -> list[Unit]:
        """The units of an accepted plan in dependency order. Ties keep the order of the plan."""
        index_of = {unit.id: index for index, unit in enumerate(self.units)}
        order = nx.lexicographical_topological_sort(self.graph(), key=index_of.__getitem__)
        return [self.units[index_of[name]] for name in order]


class Finding(Strict):
    id: Text
    severity: Literal["critical", "major", "minor"]
    path: Text
    line: int | None = Field(None, ge=1)
    message: Text


class Verdict(Strict):
    verdict: Literal["approve", "request_changes"]
    summary: Text
    resolves: list[Text] = Field([], description="Ids of earlier findings that are now fixed")
    findings: list[Finding] = []


class Reproduction(Strict):
    hypothesis: Text
    tests: list[Text] = Field(min_length=1)


class Answer(Strict):
    text: Text


ARTIFACTS: dict[str, type[Strict]] = {
    "plan": Plan,
    "verdict": Verdict,
    "reproduction": Reproduction,
    "answer": Answer,
}
