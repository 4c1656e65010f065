"""Adding Modegate to a project's hosts, and removing it."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.errors import BadInput
from orchestrator.hosts import hosts_with, load
from orchestrator.hosts.setup.edits import Edit
from orchestrator.hosts.setup.installer import Installer
from orchestrator.hosts.setup.project import Project
from orchestrator.worktree import checkout

INSTALLERS: dict[str, type[Installer]] = {
    host: load(host, "install").INSTALLER for host in hosts_with("install")
}
# Comes before each line that we add to git's private list of ignored files.
IGNORE_MARK = "# modegate: this file holds paths of this machine\n"


@dataclass(frozen=True)
class Changed:
    path: Path
    action: str  # created, updated or deleted
    what: str


def installers(project: Project, hosts: Iterable[str] = INSTALLERS) -> list[Installer]:
    for host in (hosts := list(dict.fromkeys(hosts))):
        if host not in INSTALLERS:
            raise BadInput(f"Unknown host {host!r}. Use one of: {', '.join(INSTALLERS)}.")
    return [INSTALLERS[host](project) for host in hosts]


def detect_hosts(project: Project) -> list[str]:
    """The hosts that are installed here, or that the project has settings for."""
    return [
        name
        for name, host in INSTALLERS.items()
        if shutil.which(host.program) or host(project).settings_folder().is_dir()
    ]


def install(project: Project, hosts: Sequence[str]) -> list[Changed]:
    """A host that the user's settings already cover is left out, or it would run two hooks."""
    wanted = [host for host in installers(project, hosts) if in_force(host) is host]
    edits = [edit for host in wanted for edit in host.edits()]
    edits += _ignore_edits(project, edits)
    # Every file is read before any is written, so one that is broken leaves all as they were.
    return _write(project, [(edit, edit.preview(edit.add)) for edit in edits])


def uninstall(project: Project, hosts: Sequence[str]) -> list[Changed]:
    edits = [edit for host in installers(project, hosts) for edit in host.edits()]
    if not project.user and not any(
        host.installed_hook() for host in _in_other_worktrees(project, hosts)
    ):
        edits += _ignore_edits(project, edits)  # All worktrees share that list.
    return _write(project, [(edit, edit.removal()) for edit in edits])


def about_shared_files(project: Project, changed: Sequence[Changed]) -> list[str]:
    """Someone who only leaves for a set-up of their own must not take the team's with them."""
    if not any(checkout.tracks(project.root, each.path) for each in changed):
        return []
    return [
        "git tracks some of these files, and other clones use them; commit the change only to "
        "take Modegate out for everyone, and otherwise put them back with `git restore`"
    ]


def _in_other_worktrees(project: Project, hosts: Sequence[str]) -> list[Installer]:
    others = [Project(path) for path in project.worktrees() if path != project.root]
    found = [host for other in others for host in installers(other, hosts)]
    return [host for host in found if is_set_up(host)]


def for_user(host: Installer) -> Installer:
    return type(host)(replace(host.project, user=True))


def in_force(host: Installer) -> Installer:
    """The user's set-up of this host if it has one and the project has none, or else this one."""
    if host.project.user or not has_user_hook(host) or is_set_up(host):
        return host
    return for_user(host)


def has_user_hook(host: Installer) -> bool:
    try:
        return bool(for_user(host).installed_hook())
    except BadInput:  # The host runs no hook from settings that it cannot read.
        return False


def is_set_up(host: Installer) -> bool:
    return any(edit.removal() is not None for edit in host.edits())


def _ignore_edits(project: Project, edits: Sequence[Edit]) -> list[Edit]:
    """The edit that makes git ignore the private files. Outside a repository there is none."""
    listing = checkout.exclude_file(project.root)
    if listing is None or project.user:
        return []
    entries = {e: f"{IGNORE_MARK}/{e.path.relative_to(project.root).as_posix()}\n" for e in edits}

    def add(text: str) -> str:
        for edit, entry in entries.items():
            if not edit.private:
                text = text.replace(entry, "")
            elif entry not in text:
                text += entry if text.endswith("\n") or not text else f"\n{entry}"
        return text

    def remove(text: str) -> str:
        for entry in entries.values():
            text = text.replace(entry, "")
        return text

    return [Edit(listing, "files that hold this machine's paths", add, remove)]


def _write(project: Project, planned: Sequence[tuple[Edit, str | None]]) -> list[Changed]:
    changed = []
    for edit, text in planned:
        if text is None:
            continue
        # A symbolic link and its target are the user's, so they stay even when emptied.
        keep = bool(text) or edit.path.is_symlink()
        action = "deleted" if not keep else "updated" if edit.path.exists() else "created"
        try:
            if keep:
                _replace(edit.path, text or ("{}\n" if edit.path.suffix == ".json" else ""))
            else:
                _delete(edit.path, Path.home() if project.user else project.root)
        except OSError as error:
            raise BadInput(f"Cannot write {edit.path}: {error.strerror}.") from error
        changed.append(Changed(edit.path, action, edit.what))
    return changed


def _replace(path: Path, text: str) -> None:
    """Write atomically, since a running host rereads its settings. Links and permissions stay."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    crlf = path.exists() and b"\r\n" in path.read_bytes()
    draft.write_text(text, "utf-8", "surrogateescape", newline="\r\n" if crlf else "\n")
    if path.exists():
        shutil.copymode(path, draft)
    draft.replace(path)


def _delete(path: Path, root: Path) -> None:
    path.unlink()
    for folder in path.parents:
        if folder == root or folder.is_symlink() or any(folder.iterdir()):
            break
        folder.rmdir()
