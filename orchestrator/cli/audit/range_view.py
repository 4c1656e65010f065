"""What `verify --range` found, for a terminal."""

from collections.abc import Iterator

from orchestrator.audit.seals.coverage import RangeReport
from orchestrator.cli.output import say, table
from orchestrator.gates.wording import counted, few

SEAL_COLUMNS = ("run", "workflow", "match", "commit", "files", "signer")
MAX_FILES = 50


def show_range(report: RangeReport) -> None:
    say(headline(report), "green" if report.ok else "red", bold=True)
    if report.seals:
        table(SEAL_COLUMNS, seal_rows(report))
    for line in few([f"  {path}: {why}" for path, why in report.reasons.items()], MAX_FILES):
        say(line, "red")
    for line in (*report.problems, *remarks(report)):
        say(line)


def headline(report: RangeReport) -> str:
    span = f"{report.merge_base[:12]}..{report.head[:12]}"
    if not report.ok:
        return f"{span} FAILS verification."
    if not report.changed:
        return f"{span} changes no file, so it needs no seal."
    covers = f"{counted(len(report.seals), 'seal')} cover{'s' if len(report.seals) == 1 else ''}"
    return f"{span} is verified: {covers} its {counted(report.changed, 'changed file')}."


def seal_rows(report: RangeReport) -> list[list[str]]:
    shown = ({**s, "commit": s["commit"][:12], "files": len(s["files"])} for s in report.seals)
    return [[str(seal[column]) for column in SEAL_COLUMNS] for seal in shown]


def remarks(report: RangeReport) -> Iterator[str]:
    """What a reader should know, though it fails nothing."""
    for seal in report.seals:
        for waiver in seal["waivers"]:
            yield "Run {run}: gate {gate} was waived by {actor}: {reason}".format(**seal, **waiver)
    yield from dict.fromkeys(
        "Gate {gate} of step {step} was skipped: {reason}".format(**skip)
        for seal in report.seals
        for skip in seal["skips"]
    )
    for row in report.reruns:
        if row["status"] == "passed":
            yield "Run again here, gate {gate} {status}: {summary}".format(**row)
    yield from report.notes
