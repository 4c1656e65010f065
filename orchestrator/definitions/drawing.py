"""Drawing the mode machine or a DAG as Mermaid, DOT or SVG."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise

import networkx as nx

from orchestrator.journal.snapshot import GateSpec, ModeSpec, StepSpec, WorkflowSpec

_HEIGHT, _BETWEEN_ROWS, _GAP, _MARGIN = 46, 50, 28, 16
_LINE, _LONGEST_LINE = 14, 48  # a note's height, and its characters in a picture
_LANE, _LANES = 12, 5
_STYLE = """\
.modegate-graph { font: 14px system-ui, sans-serif; }
.modegate-graph :where(rect) { fill: #f6f8fa; stroke: #57606a; }
.modegate-graph :where(text) { fill: #1f2328; text-anchor: middle; }
.modegate-graph :where(.caption) { font-size: 11px; }
.modegate-graph :where(.edge) { fill: none; stroke: #8c959f; }
.modegate-graph :where(.side) { stroke-dasharray: 5 4; }
"""


@dataclass(frozen=True)
class Graph:
    """`nodes` maps each name to a caption. An edge with an entry in `labels` is drawn dashed.

    `notes` are further lines of a node. The `optional` nodes are drawn dashed too.
    """

    title: str
    nodes: Mapping[str, str]
    edges: list[tuple[str, str]]
    labels: Mapping[tuple[str, str], str] = field(default_factory=dict)
    notes: Mapping[str, list[str]] = field(default_factory=dict)
    optional: frozenset[str] = frozenset()

    def lines(self, name: str) -> list[str]:
        return list(filter(None, [name, self.nodes[name], *self.notes.get(name, ())]))


def steps_graph(workflow: WorkflowSpec) -> Graph:
    steps = {name: workflow["steps"][name] for name in workflow["order"]}
    nodes = {
        name: _caption(step["gates"], step["mode"] if step["mode"] != name else "")
        for name, step in steps.items()
    }
    edges = [(need, name) for name, step in steps.items() for need in step["needs"]]
    loops = {(group[-1], group[0]): "next unit" for group in workflow.get("unit_groups", ())}
    notes = {name: [" ".join(note.split()) for note in _notes(s)] for name, s in steps.items()}
    optional = frozenset(name for name, step in steps.items() if "when" in step)
    return Graph(workflow["name"], nodes, [*edges, *loops], loops, notes, optional)


def _notes(step: StepSpec) -> Iterator[str]:
    if "when" in step:
        yield f"when {step['when']}"
    if "foreach" in step:
        yield f"for each of {step['foreach']}"
    if step["each_unit"]:
        yield "for each unit"
    if step.get("after_seal"):
        yield "after the seal"
    if "run" in step:
        first, *rest = step["run"].splitlines()
        yield f"run: {first}{' ...' if rest else ''}"
    if "output" in step:
        schema = step["output"]
        fields = ", ".join(sorted(schema.get("properties", ())))
        choices = " or ".join(map(str, schema.get("enum", ())))
        yield f"output: {fields or choices or schema.get('type', 'any')}"
    if step.get("on_reject") == "abort":
        yield "a rejection ends the run"


def modes_graph(modes: Mapping[str, ModeSpec]) -> Graph:
    """A mode that may move to any other gets a caption that says so, instead of edges."""
    nodes, edges = {}, []
    labels: dict[tuple[str, str], str] = {}
    for name, mode in modes.items():
        allowed = mode["allowed_transitions"]
        nodes[name] = _caption(mode["gates"], "to any mode" if allowed is None else "")
        labels |= {(name, other): "delegate" for other in mode["delegates"].values()}
        labels |= {(name, other): "detour" for other in mode["detours"]}
        edges += [(name, other) for other in allowed or []]
    drawn = [edge for edge in dict.fromkeys([*edges, *labels]) if edge[1] in modes]
    return Graph("modes", nodes, drawn, labels)


def mermaid(graph: Graph) -> str:
    # Names such as `end` are Mermaid's keywords, so they appear only inside labels.
    ids = {name: f"n{number}" for number, name in enumerate(graph.nodes)}
    lines = ["flowchart TD"]
    for name in graph.nodes:
        parts = (
            re.sub('["#$%&<>`*\\\\]', lambda m: f"#{ord(m[0])};", p) for p in graph.lines(name)
        )
        lines.append(f'  {ids[name]}["{"<br>".join(parts)}"]')
    for edge in graph.edges:
        arrow = f"-. {graph.labels[edge]} .->" if edge in graph.labels else "-->"
        lines.append(f"  {ids[edge[0]]} {arrow} {ids[edge[1]]}")
    lines += (f"  style {ids[n]} stroke-dasharray: 5 4" for n in graph.nodes if n in graph.optional)
    return "\n".join(lines)


def dot(graph: Graph) -> str:
    def quoted(*lines: str) -> str:
        return json.dumps("\n".join(filter(None, lines)), ensure_ascii=False)

    lines = [f"digraph {quoted(graph.title)} {{", "  node [shape=box, style=rounded];"]
    for name in graph.nodes:
        style = ', style="rounded,dashed"' if name in graph.optional else ""
        lines.append(f"  {quoted(name)} [label={quoted(*graph.lines(name))}{style}];")
    for edge in graph.edges:
        label = graph.labels.get(edge, "")
        style = label and f" [style=dashed, label={quoted(label) if ' ' in label else label}]"
        lines.append(f"  {quoted(edge[0])} -> {quoted(edge[1])}{style};")
    return "\n".join([*lines, "}"])


def svg(graph: Graph, states: Mapping[str, str] | None = None) -> str:
    """An SVG picture, usable as a file or inside a page. `states` gives nodes a CSS class."""
    layout = _Layout(graph)
    width, height = layout.width, layout.height
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="modegate-graph" role="img" '
        f'width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        f"<title>{escape(graph.title)}</title><style>{_STYLE}</style>",
        '<defs><marker id="modegate-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" '
        'markerHeight="8" orient="auto"><path d="M0 0L8 4L0 8z" fill="#8c959f"/></marker></defs>',
    ]
    for edge in graph.edges:
        classes = "edge side" if edge in graph.labels else "edge"
        curve = layout.curve(*edge)
        parts.append(f'<path class="{classes}" d="{curve}" marker-end="url(#modegate-arrow)"/>')
    for name in graph.nodes:
        parts.append(layout.node(name, (states or {}).get(name, "")))
    return "\n".join([*parts, "</svg>"])


def _caption(gates: list[GateSpec], note: str) -> str:
    names = ", ".join(gate["name"] for gate in gates if not gate["skip"])
    return "; ".join(filter(None, [note, names]))


def _rows(graph: Graph) -> list[list[str]]:
    """Put each node in a row below its predecessors. An edge that closes a cycle is ignored."""
    whole: nx.DiGraph[str] = nx.DiGraph()
    whole.add_nodes_from(graph.nodes)
    whole.add_edges_from(graph.edges)
    left = {name: number for number, name in enumerate(nx.dfs_postorder_nodes(whole))}
    whole.remove_edges_from([(a, b) for a, b in graph.edges if left[a] <= left[b]])
    rows = [list(generation) for generation in nx.topological_generations(whole)]
    # Putting each node under the middle of its parents keeps most edges from crossing.
    for above, row in pairwise(rows):
        column = {name: number for number, name in enumerate(above)}
        parents = {n: [column[p] for p in whole.predecessors(n) if p in column] for n in row}
        row[:] = sorted(row, key={n: sum(p) / len(p) for n, p in parents.items()}.__getitem__)
    return rows


class _Layout:
    """Lays boxes out in centred rows. Edges run in the gaps between rows and in side lanes."""

    def __init__(self, graph: Graph) -> None:
        rows = _rows(graph)
        self.graph = graph
        self.captions = {
            name: list(filter(None, [caption, *map(_cut, graph.notes.get(name, ()))]))
            for name, caption in graph.nodes.items()
        }
        texts = (6 * len(line) for lines in self.captions.values() for line in lines)
        self.box = max([72, *texts, *(9 * len(name) for name in graph.nodes)]) + 24
        self.tall = _HEIGHT + _LINE * (max([1, *map(len, self.captions.values())]) - 1)
        pitch = self.box + _GAP
        self.widths = [len(row) * pitch - _GAP for row in rows]
        self.height = max(len(rows) - 1, 0) * (self.tall + _BETWEEN_ROWS) + self.tall + 2 * _MARGIN
        self.row = {name: number for number, row in enumerate(rows) for name in row}
        has_lanes = any(abs(self.row[a] - self.row[b]) != 1 for a, b in graph.edges)
        self.width = max(self.widths, default=0) + 2 * (_MARGIN + _LANE * _LANES * has_lanes)
        self.x = {
            name: (self.width + (2 * column - len(row) + 1) * pitch) // 2
            for row in rows
            for column, name in enumerate(row)
        }

    def node(self, name: str, state: str) -> str:
        x, y, captions = self.x[name], self._top(name), self.captions[name]
        first = y + (self.tall - _LINE * len(captions)) // 2 + 4
        size = f'width="{self.box}" height="{self.tall}" rx="7"'
        side = ' class="side"' if name in self.graph.optional else ""
        whole = "\n".join(self.graph.notes.get(name, ()))
        parts = [
            f'<g class="{escape(f"node {state}".strip())}">',
            whole and f"<title>{escape(whole)}</title>",
            f'<rect{side} x="{x - self.box // 2}" y="{y}" {size}/>',
            f'<text x="{x}" y="{first}">{escape(name)}</text>',
            *(
                f'<text class="caption" x="{x}" y="{first + 2 + _LINE * n}">{escape(line)}</text>'
                for n, line in enumerate(captions, 1)
            ),
        ]
        return "".join([*parts, "</g>"])

    def curve(self, origin: str, target: str) -> str:
        """An edge's SVG path.

        A long edge passes on the left going down, and on the right going up.
        """
        if origin == target:
            return f"M{self.x[origin] + self.box // 2} {self._top(origin) + 12}c20 0 20 22 0 22"
        first, last = sorted((self.row[origin], self.row[target]))
        down = self.row[origin] == first
        side, gap = (-1, _BETWEEN_ROWS) if down else (1, -_BETWEEN_ROWS)
        lanes = min(last - first - down, _LANES)
        x1, x2 = (self.x[name] + side * lanes * self.box // 12 for name in (origin, target))
        y1, y2 = self._top(origin) + self.tall * down, self._top(target) + self.tall * (not down)
        if last - first == 1:
            return f"M{x1} {y1}{_bend(x1, x2, y1, gap)}"
        lane = self.width // 2 + side * (max(self.widths[first + 1 : last]) // 2 + _LANE * lanes)
        return f"M{x1} {y1}{_bend(x1, lane, y1, gap)}V{y2 - gap}{_bend(lane, x2, y2 - gap, gap)}"

    def _top(self, name: str) -> int:
        return _MARGIN + self.row[name] * (self.tall + _BETWEEN_ROWS)


def _cut(note: str) -> str:
    return note if len(note) <= _LONGEST_LINE else f"{note[: _LONGEST_LINE - 3]}..."


def _bend(x1: int, x2: int, y: int, gap: int) -> str:
    return f"C{x1} {y + gap // 2} {x2} {y + gap // 2} {x2} {y + gap}"
