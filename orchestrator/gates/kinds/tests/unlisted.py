"""Tests the members that a change reaches and the config has fallen behind on (G10).

The config lists suites and their `paths` as the manifests were at `init`. A member that is newer
than that, or that has come to depend on another, would otherwise be tested by nothing.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

from orchestrator.gates import registry
from orchestrator.gates.abilities import RunsTests
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.detect.found import Member
from orchestrator.gates.detect.layout import Layout, within
from orchestrator.gates.detect.members import find_members, reach
from orchestrator.gates.environment import locks
from orchestrator.gates.protocol import CannotCheck, Context, Result
from orchestrator.gates.reports.produce import SuiteOptions
from orchestrator.gates.sources import ProjectFiles
from orchestrator.gates.suite import run_fresh
from orchestrator.journal.masking import mask
from orchestrator.journal.snapshot import GateSpec

_ADVICE = (
    "Fix it. If it failed before the run too, or needs another command, ask the user to run "
    "`modegate init` and start a new run."
)


def with_unlisted(context: Context, gate: str, own: Result) -> Result:
    """`own` is the result of a gate's suite. The first suite of the config answers for them all."""
    specs = [spec for spec in context.config["gates"].values() if registry.can(spec, RunsTests)]
    first = min((spec["name"] for spec in specs if not spec["skip"]), default=None)
    if gate != first or own.status != "passed" or not context.tree:
        return own
    changes = context.worktree.changes(context.base_tree, context.tree)
    is_by_member = any(_options(spec).cwd != "." for spec in specs)
    if not (is_by_member or any(map(locks.is_made_into_a_lock, changes))):
        return own

    members = find_members(Layout(context.root))
    before = context.worktree.entries(context.base_tree)
    new = [m for m in members if _holds(m.folder, changes) and not _holds(m.folder, before)]
    for member in new:
        top = member.workspace
        others = [m.folder for m in members if m.workspace == top and m not in new]
        if top is not None and (stale := locks.lacking(context, top, member.folder, others)):
            raise CannotCheck(f"{stale}, then verify again")

    for options in _missed(context, specs, members, new) if is_by_member else ():
        produced = run_fresh(context, gate, options, ProjectFiles.of(context, options.cwd))
        what = f"the config does not say that this change reaches {options.cwd}"
        if produced.exit_code:
            summary = f"{what}, and its tests exited with {produced.exit_code}"
            lines = [f"It ran `{options.run}` there.", *excerpt(mask(produced.output)), _ADVICE]
            return Result("failed", summary, lines, own.facts)
        note = f"After this run, `modegate init` brings the config up to date on {options.cwd}."
        summary = f"{own.summary}; {what}, and its tests exited with 0"
        own = replace(own, summary=summary, details=[*own.details, note])
    return own


def _missed(
    context: Context, specs: list[GateSpec], members: list[Member], new: list[Member]
) -> Iterator[SuiteOptions]:
    changes = context.worktree.changes(context.base_tree, context.tree)
    suites = {spec["name"]: _options(spec) for spec in specs}
    # A suite that is skipped is off by a person's choice.
    due = (s["name"] for s in specs if s["skip"] or suites[s["name"]].applies(context))
    covered = {suites[name].cwd for name in due}
    for member in (m for m in members if m.folder and m.folder not in covered):
        folder, *needs = reach(member, members)
        by_a_need = any(_holds(need, changes) for need in needs)
        if own := [suite for suite in suites.values() if suite.cwd == folder and suite.run]:
            # Which of its own files matter is for its `paths` to say.
            for suite in own if by_a_need else ():
                builds = "" if member.builds in str(suite.run) else member.builds
                yield suite.model_copy(update={"run": f"{builds}{suite.run}"})
        elif member.has_tests and (by_a_need or _holds(folder, changes)):
            # A suite in another folder may run a member's tests, but cannot know of a new one.
            near = (c == "." or within(folder, c) or within(c, folder) for c in covered)
            if member in new or not any(near):
                guesses = (guess for guess in member.guesses if guess.kind == "tests")
                yield from (SuiteOptions(**guess.ways[-1], cwd=folder) for guess in guesses)


def _options(spec: GateSpec) -> SuiteOptions:
    known = spec["options"].keys() & SuiteOptions.model_fields.keys()
    return SuiteOptions(**{name: spec["options"][name] for name in known})


def _holds(folder: str, paths: Collection[str]) -> bool:
    return any(within(path, folder) for path in paths)
