"""Runs a gate's command and collects the report that this run of it wrote."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from pydantic import Field, StrictBool

from orchestrator.definitions.fields import Duration
from orchestrator.gates.commands.execution import Execution, Recipe
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.environment import stamps
from orchestrator.gates.environment.manifests import is_manifest
from orchestrator.gates.protocol import CannotCheck, Context
from orchestrator.gates.sources import ProjectFiles
from orchestrator.gates.tool_gate import ToolOptions

MAX_REPORT = 256 << 20  # bytes
_SUFFIXES = (".xml", ".trx", ".json", ".info", ".lcov", ".out")  # of the reports in a folder
_FOLDER_NOTE = b"<!-- folder %s -->"  # in hexadecimal, as a comment cannot hold every name

T = TypeVar("T")


class ReportOptions(ToolOptions):
    run: str | None = Field(None, description="The command; {report} is where it should write")
    report: str | None = Field(
        None, min_length=1, description="Where it writes instead: a file, folder or glob"
    )
    timeout: Duration = 600
    reuse: StrictBool = Field(True, description="Whether an earlier run's execution may serve")
    parallel: StrictBool | None = Field(None, description="Whether it may run beside other gates")

    def is_removed(self, context: Context) -> bool:
        """Whether the gate is one member's, and the change removes that member whole."""
        if not (self.paths and context.tree) or self.cwd == ".":
            return False
        changes = context.worktree.changes(context.base_tree, context.tree)
        gone = (path for path in changes if not changes[path] and self.owns(path))
        if not any(is_manifest(path) and "/" not in self.relative(path) for path in gone):
            return False
        return not any(p.startswith(f"{self.cwd}/") for p in context.worktree.entries(context.tree))

    def mentions(self, placeholder: str) -> bool:
        return any(placeholder in text for text in (self.run or "", *self.env.values()))


class SuiteOptions(ReportOptions):
    coverage: str | None = Field(
        None, min_length=1, description="Where it writes its coverage, if not to {coverage}"
    )
    exit_code_only: StrictBool = Field(False, description="It can write no report of its tests")

    @property
    def reports_coverage(self) -> bool:
        return bool(self.coverage) or self.mentions("{coverage}")


class Unreadable(ValueError):
    """A report is not in the format that its reader expects."""


@dataclass(frozen=True)
class Produced:
    """`reports` is the standard output when the command was given nowhere to write."""

    gate: str
    exit_code: int
    reports: list[bytes]
    output: str
    coverage: list[bytes] = field(default_factory=list)

    def read(self, reader: Callable[[bytes], T], expected: str, where: str = "report") -> list[T]:
        """Each report through `reader`. A missing, empty or malformed one is an error."""
        fix = f"its `run` must write {expected} to {{{where}}}, or to the path in its `{where}`"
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
    fixed = {"report": options.report, "coverage": getattr(options, "coverage", None)}
    options = options.model_copy(update={"env": {**(env or {}), **options.env}})
    execute = partial(_execute, context, options, fixed, placeholders or {}, folder)
    if context.once and context.tree and not folder:
        details = [fixed, placeholders]
        command = options.run or ""
        look = partial(stamps.of_programs, context, options.cwd, command, options.env)
        installed = look if options.reuse else None
        recipe = Recipe(context.tree, options.cwd, command, options.env, details, installed)
        done = context.once(recipe, execute)
    else:
        done = execute()
    return Produced(gate, done.exit_code, done.reports, done.output, done.coverage)


def _execute(
    context: Context,
    options: ReportOptions,
    fixed: Mapping[str, str | None],
    placeholders: Mapping[str, str | Sequence[str]],
    folder: Path | None,
) -> Execution:
    """`fixed` has, for the placeholder of each report, where the command writes it instead."""
    root = options.folder(folder or context.root)
    earlier = {name: _stamps(root, place) for name, place in fixed.items() if place}
    with TemporaryDirectory(prefix="modegate-") as temporary:
        scratch = Path(temporary)
        paths = {name: str(root / to if to else scratch / name) for name, to in fixed.items()}
        paths["preload"] = str(Path(__file__).with_name("preload.cjs"))
        env = {"RUFF_NO_CACHE": "true", "COVERAGE_FILE": str(scratch / "data")}
        for name, value in options.env.items():
            env[name] = re.sub(r"\{(\w+)\}", lambda match: paths.get(match[1], match[0]), value)
        # The runner's own capture is cut short and mixed with standard error.
        completed = context.runner.run(
            options.run or "",
            timeout=options.timeout,
            placeholders={**placeholders, **paths},
            env=env,
            cwd=root,
            writable=[scratch, folder] if folder else [scratch],
            stdout=scratch / "stdout",
        )

        def written(name: str) -> list[bytes]:
            if not (place := fixed[name]):
                return [_placed(path) for path in _files(scratch / name)]
            now = _stamps(root, place)
            return [_bytes(path) for path in now if earlier[name].get(path) != now[path]]

        printed = _bytes(scratch / "stdout")
        reports = written("report") if options.report or options.mentions("{report}") else [printed]
        output = printed.decode(errors="replace") + completed.output
        return Execution(completed.exit_code, output, reports, written("coverage"))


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
        # The preload links to a report in advance, and the tool may never write it.
        yield from sorted(p for p in place.iterdir() if p.suffix in _SUFFIXES and p.is_file())


def _placed(path: Path) -> bytes:
    """A report, with its folder if the preload noted that: each member has a src/index.js."""
    if not (note := path.with_suffix(".cwd")).is_file():
        return _bytes(path)
    folder = note.read_bytes()
    if path.suffix == ".xml":
        return (report := _bytes(path)) and report + _FOLDER_NOTE % folder.hex().encode()

    def in_full(name: re.Match[bytes]) -> bytes:
        return full if os.path.isfile(full := os.path.join(folder, name[0])) else name[0]

    return re.sub(rb"(?m)(?<=^SF:)[^\r\n]+", in_full, _bytes(path))


def seen_from(report: bytes, files: ProjectFiles) -> ProjectFiles:
    """The files as a report names them: from the folder in which its runner ran."""
    if not (note := re.search(_FOLDER_NOTE % rb"((?:[0-9a-f]{2})+)" + rb"\Z", report[-10_000:])):
        return files
    folder = os.path.realpath(os.fsdecode(bytes.fromhex(note[1].decode())))
    return ProjectFiles(files.root, files.paths, os.path.relpath(folder, files.root.resolve()))


def _bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_REPORT:
        raise CannotCheck(f"{path.name} is over the limit of {MAX_REPORT >> 20} MiB for a report")
    return path.read_bytes()
