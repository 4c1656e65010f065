"""Gives commands the variables of the terminal that began the run, whichever host calls them.

The run keeps each name, and a value only if it is plainly no secret. Any other value comes from
the process that runs the gates, or from the host that started that process.
"""

import json
import os
import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.gates.environment.host import at_hand
from orchestrator.journal.masking import mask
from orchestrator.worktree.git import Git

_FILE = "variables.json"
_THIS_PROCESS = secrets.token_hex(8)
# They say where and in which window a process runs, and change nothing that it computes.
_INCIDENTAL = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|GPG_TTY|SSH_(TTY|CLIENT|CONNECTION)"
    r"|(TERM|ITERM|WT|XDG)_SESSION(_ID)?|(TMUX|KITTY|WEZTERM|VSCODE|GNOME_TERMINAL)(_\w+)?"
    r"|MODEGATE_(SESSION|RUN|STEP|UNIT)|(CLAUDE_CODE|CODEX|GEMINI|OPENCODE|PI)_(SESSION|THREAD)_ID"
)
_SECRET = re.compile(
    r"(?i)key|token|secret|pass|pw|cred|auth|cookie|session|private|sign|salt|seed|dsn|webhook"
    r"|licen[sc]e|(?<![a-z])(pin|otp|pat|sk)(?![a-z])"
)
# Their names only sound secret, and their values are words such as `ubuntu` that outputs hold too.
_PUBLIC = re.compile(
    r"XDG_SESSION_(TYPE|CLASS|DESKTOP)|DESKTOP_SESSION|GDMSESSION|GNOME_SHELL_SESSION_MODE"
    r"|GIT_AUTHOR_(NAME|EMAIL|DATE)|PYTHONHASHSEED"
)
_LOGIN = re.compile(r":[^/]*@|://[^/]*@|\?.*=")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,14}|[A-Z]{1,14}|\d{1,5}|\w{1,4}")


@dataclass(frozen=True)
class Variables:
    values: Mapping[str, str]
    lacking: tuple[str, ...] = ()  # the terminal had them, and their values are not at hand

    @property
    def telling(self) -> dict[str, str]:
        """Those that a command's result may depend on."""
        return {name: v for name, v in self.values.items() if not _INCIDENTAL.fullmatch(name)}

    @property
    def secrets(self) -> list[str]:
        return [
            value
            for name, value in self.telling.items()
            if len(value) >= 6 and not _is_paths(value) and not _PUBLIC.fullmatch(name)
            if _SECRET.search(name) or _LOGIN.search(value) or mask(value) != value
        ]


def remember(scratch: Path) -> None:
    """Makes this process's variables those of the run that owns `scratch`."""
    own = Variables(os.environ).telling
    kept = {name: value if _is_plain(name, value) else None for name, value in own.items()}
    scratch.mkdir(parents=True, exist_ok=True)
    (draft := scratch / f"{_FILE}.{_THIS_PROCESS}").touch(0o600)
    draft.write_text(json.dumps({"process": _THIS_PROCESS, "variables": kept}))
    draft.replace(scratch / _FILE)


def of_run(scratch: Path) -> Variables:
    """A run that a host began has no terminal of its own, and takes the host's variables."""
    own = at_hand()
    try:
        stored = json.loads((scratch / _FILE).read_bytes())
    except FileNotFoundError:
        return Variables(own)
    if stored["process"] == _THIS_PROCESS:
        return Variables(own)
    found = {n: own.get(n) if v is None else v for n, v in stored["variables"].items()}
    values = {name: value for name, value in found.items() if value is not None}
    return Variables(values, tuple(sorted(found.keys() - values.keys())))


def advice(root: Path, lacking: Sequence[str], failure: Sequence[str]) -> list[str]:
    """For a command that failed without variables which its output or the project mentions."""
    names = [name for name in lacking if name.isidentifier()]
    patterns = [f"-e{name}" for name in names]
    found = Git(root)("grep", "--untracked", "-IFohw", *patterns, ok=(0, 1)) if names else b""
    words = set(re.findall(r"\w+", " ".join([found.decode(errors="replace"), *failure])))
    if not (used := [name for name in names if name in words]):
        return []
    return [
        f"It ran without {', '.join(used[:10])}, which the terminal that began the run had and "
        "this host lacks. Values that may be secret are not stored. If that is the cause, leave "
        "the code as it is, and ask the person to start the host from that terminal."
    ]


def held_back(given: Collection[str], failure: Sequence[str]) -> list[str]:
    """For a command that failed without variables which it mentions, and this process has."""
    words = set(re.findall(r"\w+", " ".join(failure)))
    if not (names := sorted(words & (Variables(at_hand()).telling.keys() - set(given)))):
        return []
    return [
        f"It ran without {', '.join(names[:10])}, which the terminal that began the run did not "
        "have. If that is the cause, a person runs `modegate pause` and `modegate resume` in a "
        "terminal that has all the variables."
    ]


def _is_plain(name: str, value: str) -> bool:
    """Paths, or a few short words and small numbers with nothing to suggest a secret."""
    if not value or _is_paths(value):
        return True
    if _SECRET.search(f"{name} {value}") or _LOGIN.search(value) or mask(value) != value:
        return False
    words = re.findall(r"[^\W_]+", value)
    return len(words) <= 12 and all(map(_PLAIN_WORD.fullmatch, words))


def _is_paths(value: str) -> bool:
    """Such as PATH, of which some folders may not exist."""
    parts = [part for part in value.split(os.pathsep) if part]
    shaped = "://" not in value and all("/" in part or part == "." for part in parts)
    return shaped and any(part.startswith("/") and os.path.exists(part) for part in parts)
