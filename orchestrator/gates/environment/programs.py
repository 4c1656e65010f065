"""Finds the programs that a command names, and the Python environment that it runs in."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from shutil import which

from orchestrator.gates.commands.python import own_interpreter
from orchestrator.gates.protocol import CannotCheck, Context

_WORD = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s;&|()<>'"=]+)""")
_MANAGED = re.compile(r"\b(uv|pdm|poetry|pipenv) +(?:-\S+ +(?:[^-\s]\S* +)?)*run\b")
_ASK = {"poetry": "poetry env info --path", "pipenv": "pipenv --venv"}
_PYTHON = re.compile(r"python[\d.]*|pytest|coverage|mypy|pyright|ruff|flake8|pylint|black|bandit")
_answers: dict[object, tuple[float, list[Path]]] = {}


def named(folder: Path, command: str, variables: Mapping[str, str]) -> list[Path]:
    """Each word of the command that is a program, as the shell would find it from `folder`."""
    words = dict.fromkeys("".join(groups) for groups in _WORD.findall(command))
    search = os.pathsep.join(str(folder / p) for p in variables.get("PATH", "").split(os.pathsep))
    found = (which(str(folder / w) if "/" in w else w, path=search) for w in words if "\0" not in w)
    return [Path(program) for program in found if program]


def python_packages(
    context: Context, cwd: str, command: str, env: Mapping[str, str], *, guess: bool
) -> list[Path]:
    """The site-packages of the command's Python. With `guess`, also if a script hides which."""
    for prefix in _prefixes(context, cwd, command, env, guess):
        if sites := sorted(prefix.glob("lib/python*/*-packages")):
            return sites
    return []


def _prefixes(
    context: Context, cwd: str, command: str, env: Mapping[str, str], guess: bool
) -> Iterator[Path]:
    folder, variables = context.root / cwd, {**context.runner.variables, **env}
    manager = match[1] if (match := _MANAGED.search(command)) else ""
    if manager in _ASK:
        yield from _asked(context, folder, _ASK[manager], env)
        return
    if not manager:
        programs = [p for p in named(folder, command, variables) if _PYTHON.fullmatch(p.name)]
        yield from (program.parent.parent for program in programs)
        if programs or not guess:
            return
    for above in folders_up(context.root, folder):
        if manager == "uv" and (chosen := variables.get("UV_PROJECT_ENVIRONMENT")):
            yield above / chosen
        elif python := own_interpreter(above):
            yield (above / python).parent.parent
    if not manager:
        yield from (python.parent.parent for python in named(folder, "python3", variables))


def _asked(context: Context, folder: Path, question: str, env: Mapping[str, str]) -> list[Path]:
    """Only the tool knows where its environment is. It is slow, so an answer lasts a minute.

    It may load the project's plugins, so it runs as any command of a gate does.
    """
    key = (question, folder, context.runner.variables.get("VIRTUAL_ENV"))
    when, answer = _answers.get(key, (0.0, []))
    if not answer or time.monotonic() - when > 60:
        with suppress(CannotCheck):
            said = context.runner.run(question, timeout=60, cwd=folder, env=env).output
            answer = [Path(line) for line in said.splitlines() if line.startswith("/")]
            _answers[key] = time.monotonic(), answer
    return answer


def folders_up(root: Path, folder: Path) -> list[Path]:
    """`folder`, and each one above it as far as the root."""
    return [above for above in (folder, *folder.parents) if above.is_relative_to(root)]
