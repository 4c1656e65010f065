"""`modegate init`: set up the hosts, and write the gates that were detected and tried."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.gates.adoption.trial import Outcome
from orchestrator.hosts.setup.bundles import Fetched, fetch_all
from orchestrator.hosts.setup.command_lines import is_on_path
from orchestrator.hosts.setup.gates import adopt
from orchestrator.hosts.setup.install import INSTALLERS, Changed, detect_hosts, install, installers
from orchestrator.hosts.setup.installer import Installer
from orchestrator.hosts.setup.project import Project
from orchestrator.worktree import checkout

FALLBACK_HOST = next(iter(INSTALLERS))


@dataclass
class SetUp:
    hosts: list[str]
    changed: list[Changed]
    next_steps: list[str]
    gates: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    tried: dict[str, Outcome] = field(default_factory=dict)
    bundles: Fetched = field(default_factory=Fetched)


def set_up(
    project: Project, named: Sequence[str], progress: Callable[[str], None] | None = None
) -> SetUp:
    """With `progress`, the gates' commands are tried, and it is told of each."""
    fetched = fetch_all(project.root)  # first, as the hosts are told of its modes' shortcuts
    found = named or detect_hosts(project)
    hosts = installers(project, found or [FALLBACK_HOST])
    names = [host.name for host in hosts]
    done = SetUp(names, install(project, names), [f"{h.name}: {h.next_steps}" for h in hosts])
    done.bundles = fetched
    if not found:
        done.notes.append(f"found no host, so chose {FALLBACK_HOST}; `--host` names another")
    done.notes += [note for host in hosts for note in _notes(host)]
    if not checkout.is_repository(project.root):
        done.notes.append("this is not a git repository: modes work here, but workflows need one")
    else:
        done.next_steps.append("Commit the new files. Each clone still runs `modegate init` once.")
    adopted = adopt(project.root, progress)
    done.gates, done.tried = adopted.gates, adopted.outcomes
    done.changed += adopted.changed
    done.notes += adopted.notes
    return done


def _notes(host: Installer) -> list[str]:
    notes = []
    if host.project.resident and not host.can_be_resident:
        notes.append(f"{host.name} cannot send hooks to a server, so it starts a process per call")
    commands = (host.installed_hook() or "", " ".join(host.installed_server() or ()))
    if not is_on_path() and any(str(command).startswith("modegate ") for command in commands):
        notes.append(
            f"{host.name}'s settings are shared through git, so they name `modegate` with no path: "
            "put this installation's on PATH before you start the host"
        )
    return notes
