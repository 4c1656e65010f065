"""Tells the gates that `init` guessed from a person's, and puts new guesses in their place."""

from pathlib import Path

from orchestrator.gates.detect.found import Entry
from orchestrator.gates.detect.project import Detected
from orchestrator.gates.detect.released import was_guessed
from orchestrator.hosts.setup import config_text
from orchestrator.journal.chain import digest

# The keys that `init` writes. Any other, such as `timeout` or `min`, is a person's and is kept.
_GUESSED = ("cwd", "paths", "run", "env", "files", "report", "coverage", "exit_code_only",
            "exclude", "skip", "uses")  # fmt: skip


class Guesses:
    """The gates of one config."""

    def __init__(self, root: Path, text: str) -> None:
        self.gates = config_text.gates_in(text)
        record = config_text.record_in(text)
        self.is_ours = record is not None or config_text.HEADER in text
        if record is None:
            guessed = (n for n, entry in self.gates.items() if was_guessed(root, _guessed(entry)))
            record = {name: _digest(self.gates[name]) for name in guessed}
        self._record = record
        self.unedited = {n for n, entry in self.gates.items() if record.get(n) == _digest(entry)}

    def may_write(self, name: str) -> bool:
        """Not if a person wrote, edited or deleted this gate, or one that it would displace."""
        if name in self._record and not any(_clash(name, other) for other in self.gates):
            return False
        return all(other in self.unedited for other in self.gates if _clash(name, other))

    def merged(self, found: Detected) -> tuple[dict[str, Entry], dict[str, str]]:
        """The gates to write, and their record.

        Where the project is not set up, as in a fresh clone, a guess is no better than the last.
        """
        stuck = {name for name, outcome in found.outcomes.items() if outcome.state == "cannot run"}
        new = {name: entry for name, entry in found.gates.items() if self.may_write(name)}
        kept = {name for name in self.gates if name not in self.unedited}
        if any(name.partition(".")[0] == "tests" for name in stuck):
            working = new.keys() & found.outcomes.keys() - stuck
            kept |= {name for name in self.gates if name not in working}
        kept |= stuck & self.gates.keys()
        if self.gates.keys() & kept & {n for n in self.gates if n.partition(".")[0] == "tests"}:
            kept |= self.gates.keys() & {"coverage"}  # it goes with the test commands
        new = {name: new[name] for name in new if not any(_clash(name, k) for k in kept)}

        gates = {}
        for name in dict.fromkeys([*self.gates, *new]):
            replaced = [self.gates[old] for old in self.gates if _clash(name, old)]
            theirs = {k: v for old in replaced for k, v in old.items() if k not in _GUESSED}
            if name in kept:
                gates[name] = self.gates[name]
            elif name in new or (theirs and name in ("coverage", "sast")):
                gates[name] = {**new.get(name, {}), **theirs}
        gone = self.unedited - kept
        record = {name: value for name, value in self._record.items() if name not in gone}
        record |= {name: _digest(gates[name]) for name in gates if name not in kept}
        return gates, dict(sorted(record.items()))


def _clash(one: str, other: str) -> bool:
    """A kind is either one gate or a list of them."""
    return one in (other, other.partition(".")[0]) or other == one.partition(".")[0]


def _guessed(entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if key in _GUESSED}


def _digest(entry: Entry) -> str:
    return digest(_guessed(entry))[-6:]
