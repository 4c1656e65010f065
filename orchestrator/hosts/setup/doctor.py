"""`modegate doctor`: checks all that a governed project needs, and names each failure's fix."""

import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from orchestrator.definitions.catalog import Catalog
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.relocation import cut_off
from orchestrator.errors import ModegateError
from orchestrator.gates.protocol import CannotCheck, Peers
from orchestrator.gates.registry import build
from orchestrator.hosts import memos
from orchestrator.hosts.setup import probes
from orchestrator.hosts.setup.gates import with_trials
from orchestrator.hosts.setup.install import INSTALLERS, in_force, installers, is_set_up
from orchestrator.hosts.setup.installer import Finding, Installer, State
from orchestrator.hosts.setup.machine import check_state_disk
from orchestrator.hosts.setup.notifier import check_notifier
from orchestrator.hosts.setup.project import Project
from orchestrator.hosts.setup.user import check_not_twice
from orchestrator.journal.snapshot import ConfigSpec, GateSpec
from orchestrator.policy import sandbox

PROJECT = "project"
USUAL_WORKFLOW = "feature"
CHECK = "Run `modegate check`, and fix what it finds."


def examine(
    project: Project, hosts: Sequence[str] = (), progress: Callable[[str], None] | None = None
) -> dict[str, list[Finding]]:
    """Findings for the project and for each host: those named, or else all that are set up.

    With `progress`, the gates' commands are tried, and it is told of each.
    """
    report: dict[str, list[Finding]] = {PROJECT: []}
    with Engine(project.root) as engine, probes.trial_run() as trial:
        for host in installers(project, hosts) if hosts else installers(project):
            try:
                used = in_force(host)
                if hosts or _is_used(used):
                    report[host.name] = list(_check_host(used, trial, engine.home))
                elif shutil.which(host.program):
                    detail = "it is installed, but not governed in this project"
                    fix = f"Run `modegate init --host {host.name}`."
                    report[host.name] = [Finding("set-up", "warning", detail, fix)]
            except ModegateError as error:
                report[host.name] = [Finding("settings", "failed", str(error))]
        if all(found.check == "set-up" for findings in report.values() for found in findings):
            detail = "no host has our hook here, so nothing is enforced"
            report[PROJECT].append(Finding("hook", "failed", detail, "Run `modegate init`."))
        if advice := cut_off(str(project.root)):
            report[PROJECT].append(Finding("worktree", "failed", advice))
        report[PROJECT] += [_check_store(engine), *check_state_disk(engine.home)]
        report[PROJECT] += [*_check_definitions(engine, report)]
    if progress:
        report[PROJECT] = with_trials(project.root, report[PROJECT], progress)
    return report


def _is_used(host: Installer) -> bool:
    """Also true of a linked worktree that has no file of ours, but runs the main one's hook."""
    if is_set_up(host):
        return True
    try:
        return bool(host.installed_hook())
    except ModegateError:  # Settings with nothing of ours in them are not ours to judge.
        return False


def _check_host(host: Installer, trial: probes.Trial, home: str) -> Iterator[Finding]:
    yield probes.probe_hook(host, trial)
    yield from host.findings()
    yield from check_not_twice(host)
    yield probes.probe_server(host, trial)
    if fired := memos.find(home, memos.LAST_FIRED, (host.name, str(host.project.root))):
        when = datetime.fromtimestamp(fired[0]).astimezone()
        yield Finding("last fired", "ok", when.isoformat(" ", "seconds"))
    else:
        yield Finding("last fired", "warning", "never, in this worktree", host.next_steps)
    for path in host.project.worktrees():
        other = in_force(type(host)(Project(path)))
        if path != host.project.root and not (other.installed_hook() and other.installed_server()):
            lacks = "has no mode tool" if other.installed_hook() else "is unguarded"
            yield Finding("worktree", "warning", f"{path} {lacks}", "Run `modegate init` there.")


def _check_store(engine: Engine) -> Finding:
    try:
        engine.open_rows()
    except ModegateError as error:
        return Finding("journal", "failed", str(error))
    return Finding("journal", "ok", engine.store.path)


def _check_definitions(engine: Engine, hosts: Collection[str]) -> Iterator[Finding]:
    try:
        catalog = engine.catalog()
        config = catalog.config()
    except ModegateError as error:
        yield Finding("config", "failed", str(error), CHECK)
        return
    yield from _check_organisation(catalog)
    if config.get("observe"):
        fix = "To enforce the rules, remove `observe` from the config."
        yield Finding("observe", "warning", "runs are only observed, and have no seal", fix)
    for gate in config["gates"].values():
        if not gate["skip"]:
            yield _check_gate(gate, config, engine.root)
    if "notify" in config:
        yield from check_notifier(engine.home, engine.root)
    if not catalog.organisation.problems:
        yield from _check_workflow(catalog, config, engine.root)
    if not config["sandbox"]:
        yield Finding("sandbox", "ok", "off: what a program does is caught at the gates")
    elif why := sandbox.probe():
        yield Finding("sandbox", "failed", why)
    else:
        yield Finding("sandbox", "ok", "on")
        for name, host in INSTALLERS.items():
            if name in hosts and host.sandbox_clash:
                fix = f"Set `sandbox: false` where {name} is used."
                yield Finding("sandbox", "warning", host.sandbox_clash, fix)


def _check_organisation(catalog: Catalog) -> Iterator[Finding]:
    organisation = catalog.organisation
    for problem in organisation.problems:
        fix = "No run can start until this is put right. Tell whoever keeps the policy."
        yield Finding("organisation", "failed", str(problem), fix)
    for path in () if organisation.problems else organisation.policies:
        yield Finding("organisation", "ok", f"its policy in {path} is in force")


def _check_workflow(catalog: Catalog, config: ConfigSpec, root: Path) -> Iterator[Finding]:
    """Whether the workflow can start, and whether its gates that the config omits can run."""
    name = config["default_workflow"] or USUAL_WORKFLOW
    try:
        workflow = catalog.for_workflow(name)["workflow"]
    except ModegateError as error:
        # Without its default workflow, a session that should be governed is not.
        state: State = "failed" if config["default_workflow"] else "warning"
        yield Finding(f"workflow {name}", state, str(error), CHECK)
        return
    assert workflow
    gates = {gate["name"]: gate for step in workflow["steps"].values() for gate in step["gates"]}
    for gate in gates.values():
        if gate["name"] not in config["gates"] and not gate["skip"]:
            found = _check_gate(gate, config, root, gates.values())
            if found.state != "ok":
                yield Finding(found.check, "warning", f"{name} needs it. {found.detail}")


def _check_gate(
    spec: GateSpec, config: ConfigSpec, root: Path, beside: Iterable[GateSpec] = ()
) -> Finding:
    name = f"gate {spec['name']}"
    try:
        obstacle = build(spec).obstacle(root, Peers(list(beside), config))
    except CannotCheck as error:
        obstacle = str(error)
    if obstacle:
        return Finding(name, "failed", obstacle)
    return Finding(name, "ok", spec["options"].get("run") or "built in")
