"""Redirects: the files that they open, and what a command then reads and where it prints."""

from __future__ import annotations

import os

from orchestrator.policy.effects import EGRESS, READ, SEND, WRITE
from orchestrator.policy.shell import expansion
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.values import ANY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.policy.shell.interface import Shell
    from orchestrator.policy.shell.syntax import Redirect


# These programs act on the content of their input, so the analysis reads a file that is fed to
# them.
_OBEY_INPUT = ("patch", "git", "psql", "mysql", "mariadb", "sqlite3")


def apply(shell: Shell, redirects: list[Redirect], program: str = "") -> list[str]:
    """Logs the redirects, and returns the files that receive the command's output.

    If the output is closed or mixed with another stream, the list holds /dev/null.
    """
    destinations: list[str] = []
    inputs = shell.piped + sum(redirect.operator[0] == "<" for redirect in redirects)
    for redirect in redirects:
        operator = redirect.operator
        if operator.startswith("<<"):
            text = expansion.text_of(shell, redirect.target) + "\n" * (operator == "<<<")
            shell.stdin, shell.piped = text if redirect.descriptor in ("", "0") else ANY, False
            continue
        targets = expansion.arguments(shell, redirect.target)
        shell.log.descriptors_crossed |= _crosses_descriptors(redirect, targets)
        paths = [path for target in targets for path in _open(shell, operator, target)]
        if operator[0] == "<":
            shell.stdin, shell.piped = shell.log.stored(paths) or ANY, False
            if program in _OBEY_INPUT and len(paths) == 1:
                shell.stdin = Invocation(shell, program, []).content(paths[0])
        elif redirect.descriptor != "2" or not paths:
            destinations += paths or [os.devnull]
    if shell.zsh and inputs > 1:
        shell.stdin = ANY  # zsh joins all the inputs, where bash takes the last
    return destinations


def _crosses_descriptors(redirect: Redirect, targets: list[str]) -> bool:
    if redirect.operator[0] == "<":
        return redirect.descriptor not in ("", "0", *"3456789")
    return redirect.operator == ">&" and not {*targets} <= {"1", "2", "-"}


def _open(shell: Shell, operator: str, target: str) -> list[str]:
    if operator[-1] == "&" and not target.strip("0123456789-"):
        return []
    if target.startswith(("/dev/tcp/", "/dev/udp/")):
        shell.log.add(EGRESS, target)
        shell.log.add(SEND, target)
        return []
    paths = shell.log.paths(target, shell.state.folders)
    for path in paths:
        if operator[0] == "<":
            shell.log.touch(READ, path)
            shell.log.inputs[path] = None
        if ">" in operator:
            shell.log.touch(WRITE, path)
    return paths
