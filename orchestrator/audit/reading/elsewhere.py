"""Where to read a run that this machine's journal lacks."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from orchestrator.audit.seals.keys import SIGNERS
from orchestrator.definitions.compile.config import load_config
from orchestrator.errors import BadInput
from orchestrator.gates.registry import kinds
from orchestrator.worktree import seal_files
from orchestrator.worktree.roots import find_root


def ways_to_other_runs(prefix: str = "") -> str:
    """Sentences on the config's store and this repository's seals. Empty if it has neither."""
    root, ways = Path(find_root(os.getcwd())), []
    with suppress(BadInput):  # `check` says what is wrong with the config
        if store := load_config(root, kinds()).model.store:
            ways.append(f"To read the team's runs, add `--store {shlex.quote(store)}`.")
    with suppress(OSError):
        names = sorted(os.listdir(root / seal_files.FOLDER))
        paths = (f"{seal_files.FOLDER}/{name}" for name in names if name.startswith(prefix))
        if seal := next(filter(seal_files.has_seal_path, paths), None):
            key = ["--key", os.path.relpath(root / SIGNERS)] if (root / SIGNERS).is_dir() else []
            check = shlex.join(["modegate", "verify", "--seal", os.path.relpath(root / seal), *key])
            ways.append(
                f"Its seal is in this repository, and `{check}` says what it proves."
                if prefix
                else "`modegate runs --path .` lists those whose seals are in this repository."
            )
    return " ".join(ways)
