"""`modegate bundle`: modes and workflows that come from a git repository."""

import sys
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

import typer

from orchestrator.cli.authoring.project import project_root
from orchestrator.cli.options import Json
from orchestrator.cli.output import WAITING, print_json, say, warn
from orchestrator.definitions.compile.config import (
    CONFIG,
    LoadedConfig,
    load_config,
)
from orchestrator.definitions.differences import Difference
from orchestrator.definitions.load.discovery import RESERVED_NAMESPACES
from orchestrator.definitions.load.models import NAME, Pin
from orchestrator.definitions.load.pins import COMMIT, checked_address, described
from orchestrator.definitions.problems import DefinitionError, NotFound, errors
from orchestrator.engine.people_only import require_person
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import BadInput, Refused
from orchestrator.gates.registry import kinds
from orchestrator.hosts.setup.bundles import Repin, fetch_all
from orchestrator.journal.home import state_home
from orchestrator.worktree import bundles


def bundle(
    action: Annotated[Literal["add", "update", "fetch"], typer.Argument(metavar="ACTION")],
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    address: Annotated[str | None, typer.Argument(metavar="[URL]")] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="REV", help="A branch, a tag or a full commit id. Default: HEAD."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Write the pin without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Share modes and workflows from a git repository, pinned to a commit.

    \b
    add NAME URL    show what the bundle would change here, then pin it in the config
    update [NAME]   show how the rules would differ, then move the pin
    fetch           bring the pinned commits to this machine, as `init` does
    """
    require_person(state_home())
    if (action == "add") != bool(address) or (action == "fetch" and (name or to)):
        raise BadInput("Write `bundle add NAME URL`, `bundle update [NAME]` or `bundle fetch`.")
    root = project_root()
    if not (root / CONFIG).exists():
        raise BadInput(f"There is no {CONFIG} here. Run `modegate init` first.")
    config = load_config(root, kinds())
    if broken := [p for p in errors(config.problems) if p not in config.unusable_bundles]:
        raise DefinitionError(broken)
    if action == "fetch":
        return _fetch(root, as_json)
    with Engine(root) as engine:
        if rows := engine.open_rows():
            raise Refused(
                f"Run {rows[0].id} is open here, and would take an edit to the config for its "
                "agent's. Finish it first, or use another worktree."
            )
    name, address = _new(config, name or "", address) if address else _pinned(config, name)
    rev = to if to and COMMIT.fullmatch(to) else bundles.resolve(root, name, address, to or "HEAD")
    return _repin(root, name, config.pins.get(name), Pin(git=address, rev=rev), yes, as_json)


def _fetch(root: Path, as_json: bool) -> None:
    done = fetch_all(root)
    if as_json:
        print_json({"ok": not done.failures, "bundles": done.lines, "problems": done.failures})
    else:
        for line in done.lines if done.lines or done.failures else ["No bundle is pinned here."]:
            say(line)
    if done.failures:
        raise Refused("\n".join(done.failures))


def _new(config: LoadedConfig, name: str, address: str) -> tuple[str, str]:
    if not NAME.fullmatch(name) or name in RESERVED_NAMESPACES:
        taken = ", ".join(RESERVED_NAMESPACES)
        raise BadInput(f"Name the bundle with letters, digits and '-'. These are taken: {taken}.")
    if name in config.model.bundles:
        raise BadInput(f"There is a bundle {name} already. Use `modegate bundle update {name}`.")
    try:
        return name, checked_address(address.strip())
    except ValueError as error:
        raise BadInput(f"The URL cannot be used: {error}.") from None


def _pinned(config: LoadedConfig, name: str | None) -> tuple[str, str]:
    if not config.pins:
        raise BadInput("No bundle is pinned here. Add one with `modegate bundle add NAME URL`.")
    if not name and len(config.pins) > 1:
        raise BadInput(f"Name the bundle to update: {', '.join(config.pins)}.")
    if (name := name or next(iter(config.pins))) not in config.pins:
        raise NotFound("pinned bundle", name, config.pins)
    return name, config.pins[name].git


def _repin(root: Path, name: str, old: Pin | None, new: Pin, yes: bool, as_json: bool) -> None:
    if old == new and not as_json:
        bundles.fetch(root, name, new)
        say(f"Bundle {name} is at {new.rev[:12]} already.")
        return
    repin = Repin(root, name, new)
    if not as_json:
        _show(name, old, new, repin)
    is_sound, asks = not errors(repin.problems), sys.stdin.isatty() and not as_json
    moves = is_sound and (yes or old == new or (asks and typer.confirm("Write the pin?")))
    if moves:
        repin.apply()
    if as_json:
        pins = {"bundle": name, "before": old and old.rev, "after": new.rev, "written": moves}
        problems = [*repin.unfetched, *map(str, repin.problems)]
        print_json(
            pins | {"differences": [d._asdict() for d in repin.differences], "problems": problems}
        )
    elif moves:
        say(f"Pinned in {CONFIG}. Commit that. Other machines then run `modegate bundle fetch`.")
    if not is_sound:
        raise Refused("The config is unchanged, because of these errors. Mend them, and try again.")
    if not moves:
        warn(f"The config is unchanged. To pin this commit, add `--to {new.rev} --yes`.")
        raise typer.Exit(WAITING)


def _show(name: str, old: Pin | None, new: Pin, repin: Repin) -> None:
    was = f", in place of {old.rev[:12]}" if old else ""
    say(f"Bundle {name}: {described(new.git, new.rev)}{was}\n", bold=True)
    for failure in repin.unfetched:
        say(f"{failure}\nSo what it gave is missing from the comparison.\n", "yellow")
    for definition, found in groupby(repin.differences, lambda each: each.definition):
        say(definition, bold=True)
        for difference in found:
            say(f"  {_line(difference)}")
    if not repin.differences:
        say("No rule or guidance would differ in this project.")
    say()
    for problem in repin.problems:
        say(str(problem), "red" if problem.severity == "error" else "yellow")


def _line(difference: Difference) -> str:
    _, what, before, after = difference
    if not what:
        return f"is new, from {after}" if after else f"is gone, or no longer loads; it was {before}"
    if before is None or after is None:
        return " ".join(f"{'-' if after is None else '+'} {what}: {before or after}".split())
    return " ".join(f"~ {what}: {before} -> {after}".split())
