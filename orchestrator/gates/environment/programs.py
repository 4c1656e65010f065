"""Finds the programs that a command names, and the Python environment that it runs in."""

import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from shutil import which

from orchestrator.gates.commands.python import own_interpreter
from orchestrator.gates.environment.variables import Variables

_WORD = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s;&|()<>'"=]+)""")
_MANAGED = re.compile(r"\b(uv|pdm|poetry|pipenv) +(?:-\S+ +(?:[^-\s]\S* +)?)*run\b")
_ASK = {"poetry": ("env", "info", "--path"), "pipenv": ("--venv",)}
_PYTHON = re.compile(r"python[\d.]*|pytest|coverage|mypy|pyright|ruff|flake8|pylint|black|bandit")


def named(folder: Path, command: str, variables: Mapping[str, str]) -> list[Path]:
    """Each word of the command that is a program, as the shell would find it from `folder`."""
    words = dict.fromkeys("".join(groups) for groups in _WORD.findall(command))
    search = os.pathsep.join(str(folder / p) for p in variables.get("PATH", "").split(os.pathsep))
    found = (which(str(folder / w) if "/" in w else w, path=search) for w in words if "\0" not in w)
    return [Path(program) for program in found if program]


def python_packages(
    root: Path, folder: Path, command: str, variables: Mapping[str, str], *, guess: bool
) -> list[Path]:
    """The site-packages of the command's Python. With `guess`, also if a script hides which."""
    for prefix in _prefixes(root, folder, command, variables, guess):
        if sites := sorted(prefix.glob("lib/python*/*-packages")):
            return sites
    return []


def _prefixes(
    root: Path, folder: Path, command: str, variables: Mapping[str, str], guess: bool
) -> Iterator[Path]:
    manager = match[1] if (match := _MANAGED.search(command)) else None
    if manager in _ASK and (program := named(folder, manager, variables)):
        question, minute = (str(program[0]), *_ASK[manager]), time.monotonic() // 60
        with suppress(OSError, subprocess.SubprocessError):
            yield _asked(
                question, folder, tuple(sorted(Variables(variables).telling.items())), minute
            )
        return
    if not manager:
        programs = [p for p in named(folder, command, variables) if _PYTHON.fullmatch(p.name)]
        yield from (program.parent.parent for program in programs)
        if programs or not guess:
            return
    for above in folders_up(root, folder):
        if manager == "uv" and (chosen := variables.get("UV_PROJECT_ENVIRONMENT")):
            yield above / chosen
        elif python := own_interpreter(above):
            yield (above / python).parent.parent
    if not manager:
        yield from (python.parent.parent for python in named(folder, "python3", variables))


@lru_cache(maxsize=16)
def _asked(
    question: tuple[str, ...], folder: Path, env: tuple[tuple[str, str], ...], minute: float
) -> Path:
    """Only the tool knows where its environment is. It is slow, so an answer lasts a minute."""
    answer = subprocess.check_output(
        question,
        cwd=folder,
        env=dict(env),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        timeout=30,
    )
    return Path(os.fsdecode(answer).strip())


def folders_up(root: Path, folder: Path) -> list[Path]:
    """`folder`, and each one above it as far as the root."""
    return [above for above in (folder, *folder.parents) if above.is_relative_to(root)]
