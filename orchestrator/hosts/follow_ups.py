"""Which agents have had a question or a warning since their last batch of calls ended.

Claude Code sends two more events after every call, and they have something to record only for such
an agent. A file for each lets the installed command skip them without starting Python. A wrong skip
errs on the strict side: the agent is warned again, or the person is asked again at the gate.
"""

from __future__ import annotations

import os
from binascii import crc32

from orchestrator.hosts import traces

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.hosts.protocol import Event

# It goes on to the hook unless it finds the state home, with no such file of this host process.
SHELL_SKIP = (
    "d=${MODEGATE_HOME:-${XDG_STATE_HOME:-$HOME/.local/state}/modegate}/hosts; "
    f'set -- "$d/{traces.FOLLOW_UPS}/$CLAUDE_PID"-*; '
    '[ -d "$d" ] && [ ! -e "$1" ] && exec cat >/dev/null; '
)


def expect(home: str, event: Event) -> None:
    path = _path(home, event)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    open(path, "w").close()


def is_expected(home: str, event: Event) -> bool:
    return os.path.exists(_path(home, event))


def settle(home: str, event: Event) -> None:
    os.unlink(_path(home, event))


def _path(home: str, event: Event) -> str:
    actor = crc32(ascii((event.session, event.agent)).encode())
    return os.path.join(home, "hosts", traces.FOLLOW_UPS, f"{event.process}-{actor:08x}")
