"""Tells, without running anything, that a gate's command lacks a program or a Python module."""

import os
import re
from pathlib import Path
from shutil import which

_PROGRAM = re.compile(r"\s*(?:(?!\w*PATH=)\w+=[\w./:-]*\s+)*([\w./-]+)(?:\s+-m\s+(\w+))?(?:\s|$)")
_SHELL_WORDS = (
    ".", "case", "cd", "command", "eval", "exec", "exit", "export", "for", "if", "set", "ulimit",
    "umask", "unset", "while",
)  # fmt: skip


def missing_program(root: Path, command: str) -> str | None:
    """An obstacle if the command plainly starts with something that is not installed."""
    match = _PROGRAM.match(command)
    if not match or match[1] in _SHELL_WORDS:
        return None
    program = which(root / match[1] if "/" in match[1] else match[1])
    missing = _missing_module(root, Path(program), match[2], command) if program else match[1]
    return missing and f"`{missing}` is not installed; install it, or {set_or_skip('correct')}"


def set_or_skip(verb: str = "set") -> str:
    return f"{verb} the gate's `run` in .modegate/config.yaml, or give it `skip: REASON` there"


def _missing_module(root: Path, program: Path, module: str | None, command: str) -> str | None:
    """Look for a missing module. Only an isolated virtual environment can be known to lack one."""
    if "pytest" not in (program.name, module) or not (folders := _import_path(program.parents[1])):
        return None
    wanted = ["pytest", "pytest_cov"] if re.search(r"\s--cov\b", command) else ["pytest"]
    absent = (name for name in wanted if not any((root / f / name).exists() for f in folders))
    return next((name.replace("_", "-") for name in absent), None)


def _import_path(environment: Path) -> list[Path] | None:
    settings = environment / "pyvenv.cfg"
    if not settings.is_file() or b"site-packages = false" not in settings.read_bytes():
        return None
    folders = [Path(folder) for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    for site in environment.glob("lib/python*/site-packages"):
        added = os.fsdecode(b"\n".join(file.read_bytes() for file in site.glob("*.pth")))
        if "addsitedir" in added:
            return None
        lines = (line for line in added.splitlines() if not line.startswith(("import", "#")))
        folders += [site, *(site / line for line in lines)]
    return folders
