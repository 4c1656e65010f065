"""`modegate init`: set up the hosts, and write a first config with the detected commands."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from orchestrator.definitions.catalog import Catalog
from orchestrator.errors import BadInput, ModegateError
from orchestrator.gates.detect.project import detect
from orchestrator.gates.registry import kinds
from orchestrator.hosts.setup.command_lines import is_on_path
from orchestrator.hosts.setup.install import INSTALLERS, Changed, detect_hosts, install, installers
from orchestrator.hosts.setup.installer import Installer
from orchestrator.hosts.setup.project import Project
from orchestrator.worktree import checkout

FALLBACK_HOST = next(iter(INSTALLERS))
HEADER = "# Modegate's settings for this project. Commit this file; `modegate check` checks it.\n"
FOOTER = "\n# To have every new session follow a workflow, add `default_workflow: feature`.\n"


@dataclass
class SetUp:
    hosts: list[str]
    changed: list[Changed]
    next_steps: list[str]
    gates: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def set_up(project: Project, named: Sequence[str]) -> SetUp:
    found = named or detect_hosts(project)
    hosts = installers(project, found or [FALLBACK_HOST])
    names = [host.name for host in hosts]
    done = SetUp(names, install(project, names), [f"{h.name}: {h.next_steps}" for h in hosts])
    if not found:
        done.notes.append(f"found no host, so chose {FALLBACK_HOST}; `--host` names another")
    done.notes += [note for host in hosts for note in _notes(host)]
    if not checkout.is_repository(project.root):
        done.notes.append("this is not a git repository: modes work here, but workflows need one")
    else:
        done.next_steps.append("Commit the new files. Each clone still runs `modegate init` once.")
    config = project.root / ".modegate" / "config.yaml"
    if config.exists():
        _read_config(project.root, done)
    else:
        _write_config(config, project.root, done)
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


def _read_config(root: Path, done: SetUp) -> None:
    try:
        gates = Catalog(root, kinds()).config()["gates"]
    except ModegateError:
        done.notes.append("the config has errors, so no run can start: see `modegate check`")
        return
    for name, gate in gates.items():
        if gate["skip"]:
            done.gates[name] = {"skip": gate["skip"]}
        elif "run" in gate["options"]:
            done.gates[name] = {"run": gate["options"]["run"]}


def _write_config(path: Path, root: Path, done: SetUp) -> None:
    detected = detect(root)
    settings = {"version": 1, "gates": detected.gates} if detected.gates else {"version": 1}
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, width=1000)
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_text(HEADER + text + FOOTER, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from error
    done.changed.append(Changed(path, "created", "this project's gate commands"))
    done.gates = detected.gates
    done.notes += detected.notes
