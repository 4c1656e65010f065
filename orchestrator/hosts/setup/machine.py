"""`doctor`'s checks of this machine: the versions of the hosts, and the state folder's disk."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator

import psutil

from orchestrator.hosts.setup.installer import Finding
from orchestrator.policy.paths import inside

ASK_ADMINISTRATOR = "Ask whoever manages this machine to lift that, or to add Modegate there."
_NETWORK_DISKS = (
    "nfs",
    "cifs",
    "smb",
    "afp",
    "afs",
    "9p",
    "ceph",
    "lustre",
    "webdav",
    "fuse.sshfs",
)


def check_version(program: str, oldest: str, lacks: str) -> Iterator[Finding]:
    """Warns if the program on PATH is older than `oldest`. `lacks` says why that matters."""
    if not shutil.which(program):
        return
    try:
        asked = [program, "--version"]
        said = subprocess.run(asked, input=b"", capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return
    found = re.search(r"\d+\.\d+\.\d+", said.decode(errors="replace"))
    if found and _numbers(found[0]) < _numbers(oldest):
        detail = f"{program} is {found[0]}, and Modegate needs {oldest}: {lacks}"
        yield Finding("version", "warning", detail, f"Upgrade {program}.")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]


def check_state_disk(home: str) -> Iterator[Finding]:
    home = os.path.realpath(home)
    above = [disk for disk in psutil.disk_partitions(all=True) if inside(disk.mountpoint, home)]
    disk = max(above, key=lambda disk: len(disk.mountpoint), default=None)
    if disk and disk.fstype.startswith(_NETWORK_DISKS):
        detail = f"{home} is on a network disk ({disk.fstype}), where SQLite's locks do not hold"
        yield Finding("state folder", "warning", detail, "Set MODEGATE_HOME to a local folder.")
