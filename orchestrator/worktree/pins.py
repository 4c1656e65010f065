"""Hard links to the user's git objects, so that `git gc` cannot take what a run's trees need.

They lie in the git folder, which is on the objects' own disk, and cost no space until git deletes
an object. No ref is made, so git itself knows nothing of them.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from orchestrator.journal.chain import digest

_OWNER = "owner"


def folder_for(git_folder: Path, mirror: Path) -> Path:
    return git_folder / "modegate/pins" / digest(str(mirror))[:16]


def pin(objects: Path, folder: Path, mirror: Path) -> None:
    """Links every object that is not linked yet. A disk with no hard links goes without."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _OWNER).write_bytes(os.fsencode(mirror))
        for group in os.listdir(objects):
            if group == "pack" or len(group) == 2:
                (folder / group).mkdir(exist_ok=True)
                with suppress(FileNotFoundError):  # git has just packed it
                    _link_all(f"{objects}/{group}", f"{folder}/{group}")


def release_unused(git_folder: Path) -> None:
    """Removes the links of mirrors that are gone, which is those of closed runs."""
    for owner in (git_folder / "modegate/pins").glob(f"*/{_OWNER}"):
        with suppress(OSError):
            if (mirror := owner.read_bytes()) and not os.path.exists(mirror):
                shutil.rmtree(owner.parent)


def _link_all(source: str, target: str) -> None:
    for name in set(os.listdir(source)).difference(os.listdir(target)):
        if name.endswith((".pack", ".idx")) or name.isalnum():
            with suppress(FileNotFoundError, FileExistsError, PermissionError):
                os.link(f"{source}/{name}", f"{target}/{name}")
