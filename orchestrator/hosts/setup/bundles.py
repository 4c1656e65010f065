"""A project's pinned bundles: fetching them, and moving a pin once its effect has been seen."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.checks.project import check
from orchestrator.definitions.compile.config import CONFIG, load_config
from orchestrator.definitions.differences import Difference, differences
from orchestrator.definitions.load.models import Pin
from orchestrator.definitions.load.pins import described
from orchestrator.definitions.problems import Problem
from orchestrator.errors import BadInput, Refused
from orchestrator.gates.registry import kinds
from orchestrator.hosts.setup.pin_text import with_pin
from orchestrator.worktree import bundles


@dataclass
class Fetched:
    lines: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def fetch_all(root: Path) -> Fetched:
    done = Fetched()
    for name, pin in load_config(root, kinds()).pins.items():
        try:
            action = bundles.fetch(root, name, pin) or "already here"
            done.lines.append(f"{name}: {described(pin.git, pin.rev)}, {action}")
        except BadInput as error:
            done.failures.append(str(error))
    return done


class Repin:
    """What it would do to give a bundle this pin. It fetches, and changes nothing until `apply`."""

    def __init__(self, root: Path, name: str, pin: Pin) -> None:
        self._config = root / CONFIG
        self._before = self._config.read_bytes()
        bundles.fetch(root, name, pin)
        self.unfetched = fetch_all(root).failures  # what these gave cannot be compared
        self._after = with_pin(self._before.decode(), name, pin).encode()
        with TemporaryDirectory(prefix="modegate-") as scratch:
            (draft := Path(scratch, "config.yaml")).write_bytes(self._after)
            old, new = Catalog(root, kinds()), Catalog(root, kinds(), [draft])
            self.differences: list[Difference] = list(differences(old, new))
            known = {_identity(problem) for problem in check(root, kinds()).problems}
            found = (
                replace(problem, file=CONFIG) if problem.path == draft else problem
                for problem in check(root, kinds(), [draft]).problems
            )
            self.problems = [p for p in found if _identity(p) not in known and p.severity != "note"]

    def apply(self) -> None:
        if self._config.read_bytes() != self._before:
            raise Refused("The config was edited meanwhile, so the pin stays. Run this again.")
        self._config.write_bytes(self._after)


def _identity(problem: Problem) -> tuple[str, str, str]:
    """What stays the same when lines move. Another file may have the same fault already."""
    return problem.file, problem.rule, problem.message
