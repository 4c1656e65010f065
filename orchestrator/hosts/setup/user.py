"""`init --user`: the hosts set up once, in the user's own settings, for every repository."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.errors import BadInput
from orchestrator.hosts.setup.init import SetUp
from orchestrator.hosts.setup.install import (
    INSTALLERS,
    detect_hosts,
    has_user_hook,
    install,
    installers,
)
from orchestrator.hosts.setup.installer import Finding, Installer
from orchestrator.hosts.setup.project import Project

NOTE = (
    "A repository where you ran plain `modegate init` now has two hooks: run `modegate uninstall` "
    "there. Its .modegate/ stays."
)


def set_up_for_user(named: Sequence[str], resident: bool) -> SetUp:
    project = Project(Path.home(), resident, user=True)
    if not (names := list(dict.fromkeys(named or detect_hosts(project)))):
        raise BadInput(f"Found no host. Name one with --host: {', '.join(INSTALLERS)}.")
    steps = [f"{host.name}: {host.next_steps}" for host in installers(project, names)]
    steps.append("For a project's gate commands, run `modegate init` in it.")
    return SetUp(names, install(project, names), steps, notes=[NOTE])


def covered_by_user(project: Project, hosts: Sequence[str]) -> list[str]:
    return [
        f"{host.name} runs the hook in your own settings here; `uninstall --user` removes that one"
        for host in installers(project, hosts)
        if has_user_hook(host)
    ]


def check_not_twice(host: Installer) -> Iterator[Finding]:
    if not host.project.user and host.installed_hook() and has_user_hook(host):
        detail = "both this project and your own settings have our hook, so calls are judged twice"
        yield Finding(
            "hook", "warning", detail, f"Run `modegate uninstall --host {host.name}` here."
        )
