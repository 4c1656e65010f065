"""Unpacks what Modegate 0.1.0 stored. tests/compatibility/release-0.1.0/README.md lists it."""

import fcntl
import os
import shutil
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

ARCHIVE = Path(__file__).parents[1] / "compatibility" / "release-0.1.0" / "stored.tar.xz"


def unpack(name, folder):
    """Puts the contents of one of the archive's top folders into `folder`."""
    with tarfile.open(ARCHIVE) as archive:
        members = [each for each in archive if each.name.startswith(f"{name}/")]
        assert members, f"the archive has no folder '{name}'"
        for member in members:
            path = folder / member.name.removeprefix(f"{name}/")
            if member.isdir():
                path.mkdir(parents=True)
            else:
                path.write_bytes(archive.extractfile(member).read())
                path.chmod(member.mode)
    return folder


@contextmanager
def in_place(name, monkeypatch):
    """An open run's project, as the current folder, at the path that its hashed events name.

    That path is the same for every worker, checkout and user, so they take turns.
    """
    folder = Path(f"/tmp/modegate-fixture-{name}")
    with _locked(f"{folder}.lock"):
        if folder.exists():  # left by a test that was killed
            shutil.rmtree(folder)
        folder.mkdir(mode=0o700)
        try:
            unpack(name, folder)
            monkeypatch.setenv("MODEGATE_HOME", str(folder / "state"))
            # The gates run `python`, and some of the hosts' settings run `modegate`.
            monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
            monkeypatch.chdir(folder / "project")
            yield folder / "project"
        finally:
            os.chdir(folder.parent)
            shutil.rmtree(folder)


@contextmanager
def _locked(path):
    # Linux refuses O_CREAT on another user's file in /tmp, but anybody who can read it can lock it.
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        os.fchmod(descriptor, 0o444)
    except FileExistsError:
        descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
