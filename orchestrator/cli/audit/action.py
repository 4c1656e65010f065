"""The program behind action.yml: `verify --range`, with annotations and a job summary.

Inputs come in the environment, so no name or title is ever read by a shell.
"""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.audit.seals.coverage import RangeReport, verify_range
from orchestrator.audit.text import printable
from orchestrator.cli.audit.range_view import MAX_FILES, SEAL_COLUMNS, headline, remarks, seal_rows
from orchestrator.errors import BadInput, ModegateError, Refused
from orchestrator.gates.wording import few
from orchestrator.worktree.roots import find_root

_MAX_ROWS = 500  # GitHub drops a summary of over 1 MiB
_NO_COMMIT = re.compile("0*")


def main(env: Mapping[str, str]) -> int:
    try:
        report = _verify(env)
    except ModegateError as error:
        _command("error", str(error))
        _summarize(env, ["### Modegate could not verify this change", "", _text(str(error))])
        return error.exit_code
    _command("notice", headline(report))
    for path in report.uncovered[:MAX_FILES]:
        _command("error", f"No seal covers {path}. {report.reasons[path]}", file=path)
    for problem in report.problems:
        _command("error", problem)
    _summarize(env, list(_summary(report)))
    return 0 if report.ok else Refused.exit_code


def _verify(env: Mapping[str, str]) -> RangeReport:
    event_file = env.get("GITHUB_EVENT_PATH")
    event = json.loads(Path(event_file).read_bytes()) if event_file else {}
    pull_head = event.get("pull_request", {}).get("head", {}).get("sha")
    return verify_range(
        Path(find_root(os.getcwd())),
        env.get("INPUT_BASE") or _base(event),
        env.get("INPUT_HEAD") or pull_head or "HEAD",
        keys=_files(env, "INPUT_KEY"),
        policies=_files(env, "INPUT_POLICY"),
        require=env.get("INPUT_REQUIRE", "").replace(",", " ").split(),
        allow_waivers=_switch(env, "allow-waivers"),
        allow_rebase=_switch(env, "allow-rebase"),
        rerun=_switch(env, "rerun"),
    )


def _files(env: Mapping[str, str], name: str) -> list[Path]:
    return [Path(line.strip()) for line in env.get(name, "").splitlines() if line.strip()]


def _base(event: Mapping[str, Any]) -> str:
    """Always a commit of the target. Full names, because a tag could be called origin/main."""
    if "pull_request" in event:
        return f"refs/remotes/origin/{event['pull_request']['base']['ref']}"
    if "merge_group" in event:
        return str(event["merge_group"]["base_sha"])
    default = event.get("repository", {}).get("default_branch", "HEAD")
    before = str(event.get("before", ""))
    if event.get("ref") == f"refs/heads/{default}" and not _NO_COMMIT.fullmatch(before):
        return before
    return f"refs/remotes/origin/{default}"


def _switch(env: Mapping[str, str], name: str) -> bool:
    value = env.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip().lower()
    if value not in ("true", "false", ""):
        raise BadInput(f"The input {name} is '{value}'. Give true or false.")
    return value == "true"


def _command(level: str, message: str, file: str | None = None) -> None:
    """A workflow command. Nothing else is printed, as any line of a log may be taken for one."""
    where = f",file={_escaped(file, ':,')}" if file else ""
    print(f"::{level} title=Modegate{where}::{_escaped(message)}", flush=True)


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\n{also}]", lambda found: f"%{ord(found[0]):02X}", printable(text))


def _summary(report: RangeReport) -> Iterator[str]:
    yield f"### {headline(report)}"
    yield from _table(("uncovered file", "why"), list(report.reasons.items()))
    yield from _table(("problem",), [[problem] for problem in report.problems])
    yield from _table(SEAL_COLUMNS, seal_rows(report))
    yield from _table(("note",), [[remark] for remark in remarks(report)])


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield from ("", f"| {' | '.join(columns)} |", "|---" * len(columns) + "|")
        yield from few([f"| {' | '.join(map(_text, row))} |" for row in rows], _MAX_ROWS)


def _text(text: str) -> str:
    """In a code span, markup, links, mentions and emoji all stay as they were written."""
    return "<br>".join(_code(line) for line in printable(text).splitlines() if line.strip())


def _code(line: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    # A table is split into cells first, and a backslash before the bar would undo its escape.
    escaped = re.sub(r"(\\*)\|", r"\1\1\\|", line)
    return f"{fence} {escaped} {fence}"


def _summarize(env: Mapping[str, str], lines: Sequence[str]) -> None:
    if file := env.get("GITHUB_STEP_SUMMARY"):
        with open(file, "a", encoding="utf-8") as stream:
            stream.write("\n".join([*lines, ""]))


if __name__ == "__main__":
    sys.exit(main(os.environ))
