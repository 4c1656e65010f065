"""The folders that tools generate, which an agent may clean and rebuild as part of any work."""

import os

CACHE_FOLDERS = (
    ".pytest_cache", ".ruff_cache", ".mypy_cache", ".hypothesis", ".import_linter_cache",
    ".nyc_output", ".parcel-cache", ".turbo",
)  # fmt: skip
BUILD_FOLDERS = ("build", "dist", "out", "target", "coverage", "htmlcov", "_build", ".next")


def is_generated(root: str, relative: str) -> bool:
    """Whether a path is a whole cache, or lies in a build folder that git ignores."""
    parts = relative.split("/")
    if parts[-1] in (*CACHE_FOLDERS, "__pycache__", ".coverage"):
        return True
    names = [name for name in parts if name in BUILD_FOLDERS]
    lines = ignore_lines(root) if names else []
    kept = {part for line in lines if line.startswith("!") for part in line[1:].split("/")}
    return any(
        name in lines or (name == parts[0] and f"/{name}" in lines)
        for name in names
        if name not in kept
    )


def ignore_lines(root: str) -> list[str]:
    """The lines of the top-level .gitignore, without their trailing slashes."""
    try:
        with open(os.path.join(root, ".gitignore"), encoding="utf-8-sig", errors="replace") as file:
            return [line.strip().rstrip("/") for line in file]
    except OSError:
        return []
