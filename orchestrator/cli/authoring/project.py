"""The project that the current folder is in, and its definitions."""

import os
from pathlib import Path

from orchestrator.definitions.catalog import Catalog
from orchestrator.gates.registry import kinds
from orchestrator.worktree.roots import find_root


def project_root() -> Path:
    return Path(find_root(os.getcwd()))


def project_catalog() -> Catalog:
    return Catalog(project_root(), kinds())
