"""`plan`: the submitted plan can be carried out, and limits what may be written."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import networkx as nx

from orchestrator.definitions.artifacts import Plan, Unit
from orchestrator.gates.breadth import existing_files, too_broad
from orchestrator.gates.changes import PatternIndex
from orchestrator.gates.protocol import ArtifactRefused, Context, Gate, Options, Result
from orchestrator.gates.wording import counted, few
from orchestrator.journal.masking import mask
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.patterns import has_wildcard, name_matches

_DOCS_OR_CONFIG = re.compile(
    r"^(?:\./)?(?:docs?|documentation|\.github)(?:/|$)"
    r"|\.(?:mdx?|markdown|rst|adoc|txt|png|jpe?g|gif|svg"
    r"|toml|ini|cfg|conf|ya?ml|jsonc?|lock|properties|in|example)$"
    r"|(?:^|/)(?:\.[\w-]+|readme|licen[cs]e|notice|authors|changelog|changes|copying|codeowners"
    r"|makefile|dockerfile|go\.mod|go\.sum)$",
    re.IGNORECASE,
)


class PlanGate(Gate[Options]):
    artifact = "plan"
    recheck = "never"
    needs_tree = False

    def accept(self, context: Context, artifact: Any, actor: str) -> Mapping[str, Any]:
        if problems := _problems(artifact, context):
            raise ArtifactRefused(problems)
        return {}

    def check(self, context: Context) -> Result:
        submissions = context.submissions.get("plan")
        if not submissions:
            if context.bare:
                return Result("passed", "no plan was submitted; outside a workflow it is optional")
            how = 'Call mode(operation="submit", name="plan", artifact={goal, units}).'
            return Result("failed", "no plan has been submitted", [how])
        plan = Plan.model_validate(submissions[-1].artifact)
        if problems := _problems(plan, context):
            return Result("failed", "the plan no longer holds; submit it again", few(problems))
        size = f"{counted(len(plan.units), 'unit')} and {counted(len(plan.files), 'file')}"
        return Result("passed", f"the plan has {size}", facts={"plan": submissions[-1].digest})


def _problems(plan: Plan, context: Context) -> list[str]:
    run_paths = RunPaths(context.root, context.home, context.config)
    problems = list(_graph_problems(plan))
    sources = _Sources(plan, context.root, orderly=not problems)
    refused = {
        path: cause
        for path in plan.files
        if (cause := _outside(path, run_paths) or _unwritable(path, run_paths))
    }
    for unit in plan.units:
        found = list(_unit_problems(unit, refused))
        for path in unit.reads:
            if cause := _outside(path, run_paths) or sources.lack(unit, path):
                found.append(f"reads {path!r}, which {cause}")
        problems += (f"unit {unit.id!r} {problem}" for problem in found)
    sound = [path for path in plan.files if path not in refused]
    for cause in too_broad(sound, existing_files(context)):
        problems.append(f"the plan {cause}. Name the files that it changes, or their folders")
    return problems


def _graph_problems(plan: Plan) -> Iterator[str]:
    uses = Counter(unit.id for unit in plan.units)
    for name, number in uses.items():
        if number > 1:
            yield f"unit id {name!r} is used {number} times; ids must be unique"
    for unit in plan.units:
        for need in unit.needs:
            if need not in uses:
                yield f"unit {unit.id!r} needs {need!r}, which is not a unit of this plan"
    graph = plan.graph().reverse()
    for group in nx.strongly_connected_components(graph):
        start = min(group)
        if len(group) > 1 or graph.has_edge(start, start):
            names = [edge[0] for edge in nx.find_cycle(graph.subgraph(group).copy(), start)]
            yield f"units need each other in a cycle: {' -> '.join([*names, names[0]])}"


def _unit_problems(unit: Unit, refused: Mapping[str, str]) -> Iterator[str]:
    if not unit.files:
        yield "names no files; list what it changes under `writes`"
    for path in unit.files:
        if path in refused:
            yield f"writes {path!r}, which {refused[path]}"
    code = [path for path in unit.writes if not _DOCS_OR_CONFIG.search(path)]
    if code and not unit.tests:
        yield f"changes code ({code[0]}) and names no `tests`; only docs and config need none"


def _outside(path: str, run_paths: RunPaths) -> str | None:
    if not path.isprintable():
        return "holds a control character"
    local = run_paths.relative(os.path.realpath(os.path.join(run_paths.root, path)))
    if local is None or path.startswith("~"):
        return "is outside the repository"
    if os.path.isabs(path) or ".." in path.split("/"):
        return f"must be written from the repository's root, as {local!r}"
    return None


def _unwritable(pattern: str, run_paths: RunPaths) -> str | None:
    if mask(pattern) != pattern:
        return (
            "looks as if it holds a secret, so the approver could not be shown it. "
            "Name its folder, or use a pattern that leaves that part out"
        )
    paths = [pattern]
    top = os.path.normpath(pattern).partition("/")[0]
    if top.startswith(".") and has_wildcard(top):
        paths += (name for name in os.listdir(run_paths.root) if name_matches(top, name))
    if any(run_paths.protected(os.path.join(run_paths.root, path)) for path in paths):
        return "is protected: only a person may change it"
    return None


class _Sources:
    """Where a file that a unit reads can come from: the disk, or a unit that it needs."""

    def __init__(self, plan: Plan, root: Path, *, orderly: bool) -> None:
        self._root = root
        self._names = [unit.id for unit in plan.units]
        # Sets of units are bit masks: a chain of 10,000 has 50 million (unit, earlier unit) pairs.
        bits = {name: 1 << place for place, name in enumerate(self._names)}
        self._writers: dict[str, int] = defaultdict(int)
        for unit in plan.units:
            for pattern in unit.files:
                self._writers[pattern] |= bits[unit.id]
        self._index = PatternIndex(self._writers)
        self._earlier: dict[str, int] = {}
        for unit in plan.ordered() if orderly else ():
            self._earlier[unit.id] = bits[unit.id]
            for need in unit.needs:
                self._earlier[unit.id] |= self._earlier[need]

    def lack(self, unit: Unit, path: str) -> str | None:
        if os.path.exists(self._root / path):
            return None
        if has_wildcard(path) and any(glob.iglob(path, root_dir=self._root, recursive=True)):
            return None
        writers = 0
        for pattern in self._index.covering(path):
            writers |= self._writers[pattern]
        if not writers:
            return "does not exist, and no earlier unit writes it"
        if writers & self._earlier.get(unit.id, writers):
            return None
        writer = self._names[writers.bit_length() - 1]
        return f"does not exist until unit {writer!r} writes it; add that unit to `needs`"
