"""A driven run's folder under the state home: its lock, its options, and its agents' logs."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from orchestrator.errors import Refused

FORMAT = 1
DEFAULT_JOBS = 4


@dataclass(frozen=True)
class Options:
    """The options that `--resume` reuses. They are not recorded, as a command may hold a secret."""

    agent: str | None = None
    agent_command: str | None = None
    model: str | None = None
    jobs: int = DEFAULT_JOBS


class RunFolder:
    def __init__(self, home: str, run: str) -> None:
        self.run = run
        self.path = Path(home, "runs", run)
        self._options = self.path / "options.json"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Hold the folder's lock. The system releases it when the driver ends, even in a crash."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refused(
                    f"Another driver already holds run {self.run}. Let it finish, or stop it "
                    f"first. `modegate status {self.run}` shows where it stands."
                ) from None
            yield

    def save(self, options: Options) -> None:
        draft = self._options.with_suffix(".tmp")
        draft.write_text(json.dumps({"format": FORMAT, "options": asdict(options)}))
        draft.replace(self._options)

    def options(self) -> Options:
        """The saved options, or the defaults if the run has never had a driver."""
        if not self._options.exists():
            return Options()
        try:
            return Options(**json.loads(self._options.read_text())["options"])
        except (KeyError, TypeError, ValueError) as error:
            raise Refused(
                f"{self._options} cannot be read ({error}). Delete it, and name the agent again."
            ) from error
