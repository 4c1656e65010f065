"""Commands that connect Modegate to a project's hosts."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say, warn
from orchestrator.errors import BadInput, Refused
from orchestrator.hosts import hosts_with
from orchestrator.journal.home import state_home
from orchestrator.worktree.roots import find_root

if TYPE_CHECKING:
    from orchestrator.hosts.setup.init import SetUp
    from orchestrator.hosts.setup.install import Changed
    from orchestrator.hosts.setup.project import Project

Hosts = Annotated[
    list[str] | None,
    typer.Option(
        "--host", metavar="HOST", help=f"One of {', '.join(hosts_with('install'))}. Repeatable."
    ),
]
Resident = Annotated[
    bool, typer.Option("--resident", help="Have the running MCP server decide tool calls.")
]
NoTry = Annotated[bool, typer.Option("--no-try", help="Do not run the project's checks.")]
User = Annotated[
    bool, typer.Option("--user", help="In your own settings, which hold in every repository.")
]
MARKS = {"ok": "ok", "warning": "warn", "failed": "FAIL"}


def init(
    hosts: Hosts = None,
    resident: Resident = False,
    as_json: Json = False,
    no_try: NoTry = False,
    user: User = False,
) -> None:
    """Turn Modegate on in this project, for the hosts that are installed or named."""
    from orchestrator.hosts.setup.init import set_up
    from orchestrator.hosts.setup.user import covered_by_user, set_up_for_user

    project = _project(resident, user)
    if user:
        done = set_up_for_user(hosts or [], resident)
    else:
        done = set_up(project, hosts or [], None if no_try else warn)
        done.notes += covered_by_user(project, done.hosts)
    if as_json:
        print_json({**asdict(done), "changed": _as_json(done.changed)})
    else:
        _show_set_up(done, project.root, user)
    if done.bundles.failures:
        raise Refused("\n".join([*done.bundles.failures, "No run can start until then."]))


def _show_set_up(done: "SetUp", root: Path, user: bool) -> None:
    from orchestrator.hosts.setup.gates import gate_lines

    where = f"every repository, by the settings in {root}" if user else root
    say(f"Modegate is set up for {', '.join(done.hosts)} in {where}")
    _show_changes(done.changed, root)
    _section("Bundles", done.bundles.lines)
    _section("Gate commands, in .modegate/config.yaml", [*gate_lines(done.gates, done.tried)])
    _section("Notes", done.notes)
    _section("Next", [*done.next_steps, "`modegate doctor` proves that the hook is live."])


def uninstall(hosts: Hosts = None, as_json: Json = False, user: User = False) -> None:
    """Remove what `init` added to the hosts' settings. Your config and the record stay."""
    from orchestrator.engine.people_only import require_person
    from orchestrator.hosts.setup import install
    from orchestrator.hosts.setup.user import covered_by_user

    require_person(state_home())
    project = _project(user=user)
    hosts = hosts or list(install.INSTALLERS)
    changed = install.uninstall(project, hosts)
    notes = [
        f"{host.name} still runs the hook of the main checkout here. "
        f"To remove that too, run `modegate uninstall` in {main}."
        for host in install.installers(project, hosts)
        if not user and (main := host.inherited_from())
    ]
    notes += [] if user else covered_by_user(project, hosts)
    removed = "Modegate's files are" if notes else "Modegate is"
    notes += [] if user else install.about_shared_files(project, changed)
    if as_json:
        print_json({"changed": _as_json(changed), "notes": notes})
        return
    if changed:
        say(f"{removed} removed from {project.root}. Restart any session that is open there.")
        _show_changes(changed, project.root)
    else:
        absent = "has no files" if notes else "is not set up"
        say(f"Modegate {absent} in {project.root}, so there was nothing to remove.")
    _section("Notes", notes)


def doctor(hosts: Hosts = None, as_json: Json = False, no_try: NoTry = False) -> None:
    """Prove that each host's hook denies, and check what else a run needs."""
    from orchestrator.hosts.setup.doctor import examine

    report = examine(_project(), hosts or [], None if no_try else warn)
    rows = [{"subject": name, **asdict(each)} for name, found in report.items() for each in found]
    failed = sum(row["state"] == "failed" for row in rows)
    if as_json:
        print_json({"ok": not failed, "checks": rows})
    else:
        for name, findings in report.items():
            say(name)
            for found in findings:
                say(f"  {MARKS[found.state]:<5} {found.check}: {found.detail}")
                for line in found.fix.splitlines():
                    say(f"        {line}")
        say(f"\nFailed checks: {failed}." if failed else "\nNo check failed.")
    if failed:
        raise typer.Exit(1)


def mcp() -> None:
    """Serve the mode tool over stdin and stdout. A host starts this."""
    from orchestrator.hosts.server.mcp_server import serve

    serve()


def _project(resident: bool = False, user: bool = False) -> "Project":
    from orchestrator.hosts.setup.project import Project

    if user:
        return Project(Path.home(), resident, user=True)
    root = Path(find_root(os.getcwd()))
    if root == Path.home().resolve():
        raise BadInput("This is your home folder. Run the command in a project, or with --user.")
    return Project(root, resident)


def _as_json(changed: "list[Changed]") -> list[dict[str, str]]:
    return [{**asdict(change), "path": str(change.path)} for change in changed]


def _show_changes(changed: "list[Changed]", root: Path) -> None:
    lines = [f"{c.action} {os.path.relpath(c.path, root)}: {c.what}" for c in changed]
    _section("Files", lines or ["all were up to date"])


def _section(title: str, lines: list[str]) -> None:
    if lines:
        say("\n".join(["", title, *(f"  {line}" for line in lines)]))
