"""Runs a gate's command and collects the report that this run of it wrote."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from pydantic import Field

from orchestrator.definitions.fields import Duration
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.protocol import CannotCheck, Context
from orchestrator.gates.tool_gate import ToolOptions

MAX_REPORT = 256 << 20  # bytes
_SUFFIXES = (".xml", ".trx", ".info", ".lcov", ".out")  # of the reports in a folder

T = TypeVar("T")


class ReportOptions(ToolOptions):
    run: str | None = Field(None, description="The command; {report} is where it should write")
    report: str | None = Field(
        None, min_length=1, description="Where it writes instead: a file, folder or glob"
    )
    timeout: Duration = 600

    def mentions(self, placeholder: str) -> bool:
        return any(placeholder in text for text in (self.run or "", *self.env.values()))


class Unreadable(ValueError):
    """A report is not in the format that its reader expects."""


@dataclass(frozen=True)
class Produced:
    """`reports` is the standard output when the command was given nowhere to write."""

    gate: str
    exit_code: int
    reports: list[bytes]
    output: str

    def read(self, reader: Callable[[bytes], T], expected: str) -> list[T]:
        """Each report through `reader`. A missing, empty or malformed one is an error."""
        fix = f"its `run` must write {expected} to {{report}}, or to the path in its `report`"
        if not (reports := [report for report in self.reports if report.strip()]):
            # A failed command explains itself in its output. One that succeeded is set up wrongly.
            why = f"it exited with {self.exit_code}" if self.exit_code else fix
            raise self.failure(f"left no report, or an empty one; {why}")
        try:
            return [reader(report) for report in reports]
        except (ValueError, LookupError, TypeError, AttributeError, SyntaxError) as error:
            cause = str(error) if isinstance(error, Unreadable) else f"malformed: {error}"
            raise self.failure(f"gave no usable report ({cause}); {fix}") from error

    def failure(self, cause: str) -> CannotCheck:
        lines = [f"the command of gate '{self.gate}' {cause}", *excerpt(self.output, 8)]
        return CannotCheck("\n".join(lines))


def produce(
    context: Context,
    gate: str,
    options: ReportOptions,
    placeholders: Mapping[str, str | Sequence[str]] | None = None,
    env: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> Produced:
    """Run the command in the repository, or else in the copy of it in `folder`."""
    assert options.run
    root = options.folder(folder or context.root)
    earlier = _stamps(root, options.report) if options.report else {}
    with TemporaryDirectory(prefix="modegate-") as name:
        scratch = Path(name)
        stdout, report = scratch / "stdout", scratch / "report"
        target = str(root / options.report if options.report else report)
        own = {name: value.replace("{report}", target) for name, value in options.env.items()}
        defaults = {"RUFF_NO_CACHE": "true", "COVERAGE_FILE": str(scratch / "data"), **(env or {})}
        # The runner's own capture is cut short and mixed with standard error.
        completed = context.runner.run(
            options.run,
            timeout=options.timeout,
            placeholders={**(placeholders or {}), "report": target},
            env=defaults | own,
            cwd=root,
            writable=[scratch, folder] if folder else [scratch],
            stdout=stdout,
        )
        printed = _bytes(stdout)
        if options.report:
            now = _stamps(root, options.report)
            reports = [_bytes(path) for path, stamp in now.items() if earlier.get(path) != stamp]
        elif options.mentions("{report}"):
            reports = [_bytes(path) for path in _files(report)]
        else:
            reports = [printed]
    output = printed.decode(errors="replace") + completed.output
    return Produced(gate, completed.exit_code, reports, output)


def _stamps(root: Path, pattern: str) -> dict[Path, tuple[int, int]]:
    """Enough about each file of a fixed report to tell whether it has been written since."""
    fixed = root / pattern
    found = [fixed] if fixed.exists() else root.glob(os.path.relpath(fixed, root))
    stats = {path: path.stat() for place in found for path in _files(place)}
    return {path: (stat.st_ino, stat.st_ctime_ns) for path, stat in stats.items()}


def _files(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    elif place.is_dir():
        yield from sorted(path for path in place.iterdir() if path.suffix in _SUFFIXES)


def _bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_REPORT:
        raise CannotCheck(f"{path.name} is over the limit of {MAX_REPORT >> 20} MiB for a report")
    return path.read_bytes()
