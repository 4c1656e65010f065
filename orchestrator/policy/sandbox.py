"""Runs commands under bubblewrap, with the file system and network that a mode allows (G1, G6)."""

from __future__ import annotations

import os
import sys

from orchestrator.policy import sensitive
from orchestrator.policy.generated import ignore_lines
from orchestrator.policy.paths import inside
from orchestrator.policy.patterns import has_wildcard, matches, readings
from orchestrator.policy.shell.invocation import worktree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from orchestrator.policy.paths import RunPaths

# The PID namespace stops an escape through /proc/PID/root. Linux capabilities are dropped because
# the root user could otherwise still mount.
_ISOLATION = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--cap-drop", "ALL"),
    *("--unshare-pid", "--unshare-ipc", "--new-session", "--die-with-parent"),
)
_CACHES = (".cache", ".npm", ".cargo/registry", "go/pkg/mod", ".m2/repository", ".gradle/caches")
# These sockets lead to programs outside the sandbox, and a read-only mount would leave them usable.
_SOCKETS = ("/run/docker.sock", "/run/podman", "/run/containerd", "/run/dbus", "/run/user")
_GIT_RULES = ("config", "config.worktree", "commondir", "hooks", "info")
_OR_TURN_OFF = "or have a person end the run and set `sandbox: false` in .modegate/config.yaml."


def unavailable() -> str | None:
    """Why there can be no sandbox here, and the fix. Starts no process."""
    if sys.platform != "linux":
        return f"`sandbox: true` needs Linux. Work in a Linux machine or container, {_OR_TURN_OFF}"
    program = _bubblewrap()
    if program is None:
        return (
            "`sandbox: true` needs bubblewrap, and `bwrap` is not on PATH. "
            f"Install it (`apt install bubblewrap`), {_OR_TURN_OFF}"
        )
    in_repository = os.path.lexists(os.path.join(worktree(os.path.dirname(program)), ".git"))
    if in_repository or any(inside(folder, program) for folder in _temporary_folders()):
        return (
            f"`sandbox: true` needs bubblewrap, but the `bwrap` on PATH is {program}, where an "
            f"agent could have put it. Remove it and use the system's, {_OR_TURN_OFF}"
        )
    return None


def probe() -> str | None:
    """Like `unavailable`, but also tries to start a sandbox, since the kernel may forbid it."""
    import subprocess

    if why := unavailable():
        return why
    command = [_bubblewrap() or "bwrap", *_ISOLATION, "--unshare-net", "/bin/sh", "-c", ":"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode == 0:
        return None
    return (
        f"`sandbox: true` is set, but bubblewrap cannot start here ({done.stderr.strip()}). Allow "
        f"it user namespaces (on Ubuntu, with an AppArmor profile for bwrap), {_OR_TURN_OFF}"
    )


def arguments(
    run_paths: RunPaths,
    *,
    writable: bool,
    network: bool,
    cwd: str,
    also_writable: Sequence[str] = (),
    secrets: bool = False,
) -> list[str]:
    """The command prefix that sandboxes a program. With `secrets`, secret files stay readable."""
    user = os.path.realpath(os.path.expanduser("~"))
    roots = _roots(run_paths, cwd)
    project = [*roots, *(folder for root in roots for folder in _git_folders(root))]
    mounts = dict.fromkeys(_temporary_folders(), "--bind")
    if user not in mounts:
        mounts[user] = "--ro-bind"
    if writable:
        mounts |= {os.path.realpath(os.path.join(user, cache)): "--bind" for cache in _CACHES}
        mounts |= dict.fromkeys(_guarded(run_paths, roots), "--ro-bind")
    else:
        mounts |= dict.fromkeys(run_paths.protected_paths(), "--ro-bind")
    mounts |= dict.fromkeys(project, "--bind" if writable else "--ro-bind")
    hidden = [run_paths.home, *_SOCKETS, f"/tmp/tmux-{os.getuid()}"]
    if not secrets:
        hidden += [path for root in roots for path in _project_secrets(run_paths, root, writable)]
        # A command that was granted the network needs its credentials.
        hidden += [] if network else _user_secrets(user)
    mounts |= dict.fromkeys(map(os.path.realpath, hidden), "--tmpfs")
    mounts |= dict.fromkeys(map(os.path.realpath, also_writable), "--bind")
    offline = [] if network else ["--unshare-net"]
    return [_bubblewrap() or "bwrap", *_ISOLATION, *offline, *_mount_options(mounts), "--"]


def wrap(
    command: str,
    run_paths: RunPaths,
    *,
    writable: bool,
    network: bool,
    cwd: str,
    secrets: bool = False,
) -> str:
    """Shell text that runs `command` in the sandbox, then changes to the folder it ended in."""
    from shlex import join, quote

    prefix = arguments(run_paths, writable=writable, network=network, cwd=cwd, secrets=secrets)
    inner = f"eval {quote(command)} 9>&-; set -- $?; pwd >&9; exit $1"
    sandboxed = f"{join([*prefix, 'bash', '-c', inner])} 9>&1 >&8 8>&-"
    if absent := _absent(run_paths, _roots(run_paths, cwd)) if writable else []:
        # Mounting over a missing path would leave a placeholder in the project. So a protected path
        # that the command creates is moved out afterwards instead.
        aside = quote(os.path.join(run_paths.home, "set-aside"))
        sandboxed = (
            f'set --; for p in {join(absent)}; do [ -e "$p" ] || set -- "$@" "$p"; done; '
            f'{sandboxed}; s=$?; for p in "$@"; do if [ -e "$p" ] || [ -L "$p" ]; then '
            f"command -p mkdir -p {aside}; "
            f'command -p mv --backup=numbered -t {aside} "$p"; s=1; '
            'echo "Modegate removed $p: no mode may create this protected path." >&2; '
            "fi; done; exit $s"
        )
    return (
        f"{{ modegate_folder=$({sandboxed}); modegate_code=$?; }} 8>&1; "
        'cd "${modegate_folder:-.}" 2>/dev/null; (exit $modegate_code)'
    )


def _bubblewrap() -> str | None:
    candidates = (os.path.join(folder, "bwrap") for folder in os.get_exec_path())
    return next((os.path.abspath(path) for path in candidates if os.access(path, os.X_OK)), None)


def _temporary_folders() -> list[str]:
    named = ("/tmp", "/var/tmp", os.environ.get("TMPDIR"))
    return [os.path.realpath(folder) for folder in named if folder]


def _roots(run_paths: RunPaths, cwd: str) -> list[str]:
    """The run's worktree, plus the caller's if that is another worktree of the repository."""
    here = worktree(os.path.realpath(cwd))
    return (
        [run_paths.root, here]
        if here != run_paths.root and run_paths.relative(here) == "."
        else [run_paths.root]
    )


def _git_folders(root: str) -> list[str]:
    """Where git keeps this worktree's index, and the repository's objects."""
    own = os.path.join(root, ".git")
    if os.path.isdir(own):
        return [os.path.realpath(own)]
    own = os.path.realpath(os.path.join(root, _text(own).removeprefix("gitdir:").strip()))
    common = os.path.realpath(os.path.join(own, _text(os.path.join(own, "commondir")).strip()))
    return [own, common] if os.path.isfile(os.path.join(own, "HEAD")) else []


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


def _guarded(run_paths: RunPaths, roots: list[str]) -> list[str]:
    """The paths that a writing mode must not change, whether or not they exist."""
    # A host's whole folder is covered, so that no settings file can be added to it.
    names = dict.fromkeys(name.partition("/")[0] for name in sensitive.PROTECTED)
    del names[".config"], names[".github"]  # projects keep other things there too
    paths = list(run_paths.protected_paths())
    for root in roots:
        paths += [os.path.join(root, name) for name in names]
        paths += [os.path.join(git, name) for git in _git_folders(root) for name in _GIT_RULES]
        for pattern in readings(run_paths.config["protect"]):
            paths += _expanded(root, pattern)
    return [os.path.realpath(path) if os.path.lexists(path) else path for path in paths]


def _expanded(root: str, pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)
    if not has_wildcard(pattern):
        return [os.path.normpath(os.path.join(root, pattern))]
    from glob import glob

    found = glob(pattern, root_dir=root, recursive=True, include_hidden=True)
    return [os.path.normpath(os.path.join(root, name)) for name in found]


def _absent(run_paths: RunPaths, roots: list[str]) -> list[str]:
    """The guarded paths that a command could create, since no mount covers them."""
    guarded = sorted(set(_guarded(run_paths, roots)))
    open_folders = [*roots, *(folder for root in roots for folder in _git_folders(root))]
    covering = [path for path in guarded if path not in open_folders]
    return [
        path
        for path in covering
        if any(inside(folder, path) for folder in open_folders)
        and not os.path.lexists(path)
        and not any(other != path and inside(other, path) for other in covering)
    ]


def _project_secrets(run_paths: RunPaths, root: str, writable: bool) -> list[str]:
    paths = [os.path.join(root, name) for name in os.listdir(root) if "." in name or "_" in name]
    paths = [path for path in paths if run_paths.secret(path)]
    listed = readings(run_paths.config["secrets"])
    paths += [path for pattern in listed for path in _expanded(root, pattern)]
    if not writable:
        return paths
    # `git add` fails on a file that the sandbox masks, so in the worktree mask only files that git
    # ignores.
    ignored = [line.lstrip("/") for line in ignore_lines(root)]
    return [
        path
        for path in paths
        if not inside(root, path)
        or any(matches(f"**/{line}", os.path.relpath(path, root)) for line in ignored if line)
    ]


def _user_secrets(user: str) -> list[str]:
    names = (*sensitive.SECRET_STORES, *sensitive.SECRET_NAMES, *sensitive.SECRET_AT_HOME)
    paths = (os.path.join(user, name) for name in sorted(names))
    return [path for path in paths if os.path.lexists(path)]


def _mount_options(wanted: dict[str, str]) -> list[str]:
    """The mount options for the paths that exist, outermost first, without redundant mounts."""
    mounts = {"/": "--ro-bind"}
    for path in sorted(filter(os.path.exists, wanted)):
        outer = max((folder for folder in mounts if inside(folder, path)), key=len)
        kind = wanted[path]
        if kind == mounts[outer] != "--bind" or (mounts[outer], kind) == ("--tmpfs", "--ro-bind"):
            continue
        # A folder above a mount point could be renamed and then replaced. A mount point cannot be
        # renamed, so each of those folders is made one too.
        folder = os.path.dirname(path)
        while mounts[outer] == "--bind" and len(folder) > len(outer):
            mounts[folder] = "--bind"
            folder = os.path.dirname(folder)
        mounts[path] = kind
    options, sealing = [], []
    for path, kind in sorted(mounts.items())[1:]:
        if kind != "--tmpfs":
            options += [kind, path, path]
        elif os.path.isdir(path):
            options += [kind, path]
            sealing += ["--remount-ro", path]
        else:
            options += ["--ro-bind", os.devnull, path]
    return options + sealing
