"""Which Python a project uses."""

from pathlib import Path
from shutil import which

_ENVIRONMENTS = (".venv", "venv", "env", ".env")


def interpreter(root: Path) -> str | None:
    """The project's Python: its virtual environment's, or else the one on the PATH."""
    return own_interpreter(root) or next(filter(which, ("python3", "python")), None)


def own_interpreter(root: Path) -> str | None:
    pythons = (f"{folder}/bin/python" for folder in _ENVIRONMENTS)
    return next((python for python in pythons if (root / python).exists()), None)
