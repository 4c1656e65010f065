"""Runs a gate's command, and leaves none of its processes behind.

This is a script, started as `python -IS supervisor.py COMMAND...`. It ends the command when its own
standard input closes, which happens at a timeout and also when Modegate is killed.
"""

import ctypes
import os
import signal
import sys
import threading

_PR_SET_CHILD_SUBREAPER = 36


def main(argv: list[str]) -> int:
    if sys.platform == "linux":
        # A daemon that leaves the process group becomes our child, not init's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        command = os.posix_spawnp(
            argv[0],
            argv,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        return 127
    threading.Thread(target=_end_when_dismissed, args=(command,), daemon=True).start()
    while (ended := os.wait())[0] != command:
        pass
    _end_group(command)
    while orphans := _children():
        for orphan in orphans:
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def _end_when_dismissed(command: int) -> None:
    os.read(0, 1)
    _end_group(command)


def _end_group(group: int) -> None:
    try:
        os.killpg(group, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass


def _children() -> list[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children") as listing:
            return [int(pid) for pid in listing.read().split()]
    except FileNotFoundError:
        return []


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
