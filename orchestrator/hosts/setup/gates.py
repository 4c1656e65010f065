"""What `init` and `doctor` do about the gates: write them, try them, and say how that went."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.definitions.compile.config import CONFIG
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import BadInput, ModegateError
from orchestrator.gates.adoption.project import Detected, detect
from orchestrator.gates.adoption.trial import TRIED_KINDS, Outcome, trying
from orchestrator.gates.detect.found import Entry
from orchestrator.gates.kinds.dependencies.gate import DependenciesGate, DependenciesOptions
from orchestrator.gates.wording import few
from orchestrator.hosts.setup import config_text
from orchestrator.hosts.setup.guesses import Guesses
from orchestrator.hosts.setup.install import Changed
from orchestrator.hosts.setup.installer import Finding
from orchestrator.journal.snapshot import ConfigSpec
from orchestrator.worktree import checkout

Progress = Callable[[str], None]

_MEND = "Install what it needs, or correct it in the config. `modegate init` repairs what it wrote."


@dataclass
class Adopted(Detected):
    changed: list[Changed] = field(default_factory=list)


def adopt(root: Path, progress: Progress | None) -> Adopted:
    """Write the project's checks into its config. They are tried if there is a `progress`."""
    path = root / CONFIG
    with Engine(root) as engine:
        try:
            config = engine.catalog().config()
            before = path.read_bytes().decode("utf-8-sig") if path.exists() else None
        except (ModegateError, UnicodeError):
            return Adopted(
                notes=["the config has errors, so no run can start: see `modegate check`"]
            )
        is_busy = _has_open_run(engine)
    text = config_text.NEW if before is None else before.replace("\r\n", "\n")
    guesses = Guesses(root, text)
    can_try = progress is not None and checkout.is_repository(root) and not is_busy
    # With nothing tried, a new guess is no better than the last.
    if before is not None and not (guesses.is_ours and can_try):
        return _as_it_is(config, guesses, is_busy)

    found = _detected(root, config, guesses, progress if can_try else None)
    gates, record = guesses.merged(found)
    done = Adopted(gates, found.outcomes, found.notes)
    if theirs := sorted(guesses.gates.keys() - guesses.unedited):
        done.notes.append(f"left as you wrote them: {', '.join(theirs)}")
    if before is None or gates != guesses.gates:
        new = config_text.rewritten(text, gates, record)
        _write(path, new.replace("\n", "\r\n") if "\r\n" in (before or "") else new)
        differing = [n for n in {**guesses.gates, **gates} if guesses.gates.get(n) != gates.get(n)]
        if before is None:
            done.changed.append(Changed(path, "created", "this project's gate commands"))
        else:
            done.changed.append(Changed(path, "updated", f"the gates {', '.join(differing)}"))
    return done


def _as_it_is(config: ConfigSpec, guesses: Guesses, is_busy: bool) -> Adopted:
    done = Adopted({name: entry for name, entry in guesses.gates.items() if entry})
    if is_busy and guesses.is_ours:
        done.notes.append("a run is open, so the config is left as it is")
    elif not any(gate["kind"] == "tests" for gate in config["gates"].values()):
        done.notes.append(
            f"{CONFIG} has no `tests` gate. To have init find the project's checks, move that file "
            "aside, run init again, and copy your settings back"
        )
    return done


def _detected(
    root: Path, config: ConfigSpec, guesses: Guesses, progress: Progress | None
) -> Detected:
    here = os.path.relpath(os.path.realpath(os.getcwd()), root)
    if not progress:
        return detect(root, here=here)
    with trying(root, config, progress) as trial:
        found = detect(root, trial, here, guesses.may_write)
    found.notes += _warnings(root, config, found.outcomes.values())
    if trial.left_behind:
        files = ", ".join(few(sorted(trial.left_behind), 5))
        found.notes.append(
            f"the checks left {files} behind: add them to .gitignore, or delete them"
        )
    return found


def _warnings(root: Path, config: ConfigSpec, outcomes: Iterable[Outcome]) -> list[str]:
    """What stops no run now, but would stop one that changes the dependencies."""
    warnings = list(dict.fromkeys(line for outcome in outcomes for line in outcome.stale))
    built_in = DependenciesGate("dependencies", DependenciesOptions())
    is_configured = any(gate["kind"] == "dependencies" for gate in config["gates"].values())
    if not is_configured and (lacking := built_in.lacking(root)):
        warnings.append(f"only a change to the dependencies needs a scan, and for that, {lacking}")
    return warnings


def _has_open_run(engine: Engine) -> bool:
    """Its gates would take what a trial writes, and any edit to the config, for the agent's."""
    try:
        return bool(engine.open_rows())
    except ModegateError:  # a damaged journal may hold one, and must not stop the hosts' set-up
        return True


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from error


def gate_lines(gates: Mapping[str, Entry], outcomes: Mapping[str, Outcome]) -> Iterator[str]:
    for name in {**gates, **outcomes}:
        entry, outcome = gates.get(name, {}), outcomes.get(name)
        if entry.get("skip"):
            yield f"{name}: skipped, as {entry['skip']}"
        elif name not in gates:
            yield f"{name}: left out"
        elif entry.get("run"):
            yield f"{name}: {entry['run']}" + (f"  (in {entry['cwd']})" if "cwd" in entry else "")
        if outcome and outcome.detail:
            yield f"    {outcome.state}: {outcome.detail}"
            yield from (f"      {line}" for line in outcome.lines)


def with_trials(root: Path, findings: list[Finding], progress: Progress) -> list[Finding]:
    """`doctor`'s findings, after each gate that it found no fault with has been run once."""
    sound = {found.check: at for at, found in enumerate(findings) if found.state == "ok"}
    if "journal" not in sound or "config" in (f.check for f in findings):
        return findings
    with Engine(root) as engine:
        config, is_busy = engine.catalog().config(), _has_open_run(engine)
    if is_busy:
        return [*findings, Finding("gates", "ok", "not tried, as a run is open")]
    if not checkout.is_repository(root):
        return findings
    findings, outcomes = list(findings), []
    with trying(root, config, progress) as trial:
        for spec in config["gates"].values():
            check, command = f"gate {spec['name']}", spec["options"].get("run")
            if command and check in sound and spec["kind"] in TRIED_KINDS:
                outcomes.append(trial(spec))
                findings[sound[check]] = _finding(check, command, outcomes[-1])
    warnings = _warnings(root, config, outcomes)
    return [*findings, *(Finding("dependencies", "warning", text) for text in warnings)]


def _finding(check: str, command: str, outcome: Outcome) -> Finding:
    detail = f"{command} - {outcome.state}: {outcome.detail}"
    if outcome.state == "cannot run":
        return Finding(check, "failed", detail, "\n".join([*outcome.lines, _MEND]))
    return Finding(check, "warning" if outcome.lines else "ok", detail, "\n".join(outcome.lines))
