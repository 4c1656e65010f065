"""Which agents' AFTER_CALL and AFTER_BATCH events are worth handling.

Some hosts send these after every call. They matter only for an agent that was asked about or warned
since its last batch ended, so each such agent gets an empty file. The installed shell command looks
for that file, and starts no Python if there is none. Skipping an event by mistake is safe: the
agent is warned again, or the person is asked again at the gate.
"""

from __future__ import annotations

import os
from binascii import crc32

from orchestrator.hosts import memos

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.hosts.protocol import Event


def expect(home: str, event: Event) -> None:
    path = _path(home, event)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    open(path, "w").close()


def is_expected(home: str, event: Event) -> bool:
    return os.path.exists(_path(home, event))


def stop_expecting(home: str, event: Event) -> None:
    os.unlink(_path(home, event))


def _path(home: str, event: Event) -> str:
    actor = crc32(ascii((event.session, event.agent)).encode())
    return os.path.join(home, "hosts", memos.AFTER_CALL_WANTED, f"{event.process}-{actor:08x}")


def shell_skip(process_variable: str) -> str:
    """Shell code to put before the hook's command. It ends early if no event is expected.

    That needs two things: the shell finds the state folder, and no file there belongs to the host's
    process, whose id is in `process_variable`.
    """
    return (
        "d=${MODEGATE_HOME:-${XDG_STATE_HOME:-$HOME/.local/state}/modegate}/hosts; "
        f'set -- "$d/{memos.AFTER_CALL_WANTED}/${process_variable}"-*; '
        '[ -d "$d" ] && [ ! -e "$1" ] && exec cat >/dev/null; '
    )
