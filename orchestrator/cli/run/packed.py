"""`modegate run --resume FILE`: what comes before the driver takes over."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.engine.driver.folder import Options, RunFolder
from orchestrator.engine.driver.turns import CHANNEL
from orchestrator.engine.person import Person
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import BadInput, Refused
from orchestrator.hosts.headless.step_agents import StepAgents
from orchestrator.packs import readiness

if TYPE_CHECKING:
    from orchestrator.packs.file import Pack


def names_a_file(resume: str) -> bool:
    """A run's id has only letters and digits."""
    return os.path.isfile(resume) or any(sign in resume for sign in "./")


def arrive(
    engine: Engine,
    file: Path,
    keys: list[Path] | None,
    workflow: str | None,
    with_overrides: Callable[[Options], Options] | None,
) -> str:
    """Unpacks the run, unless this command could not then drive it. Returns its id.

    With no `with_overrides`, workers will drive it, and they may have an agent of their own.
    """
    # Most runs need none of this, and it is slow to load.
    from orchestrator.cli.packs import take_in
    from orchestrator.packs.unpacking import options_of

    excused: list[str] = []

    def check(pack: "Pack") -> None:
        run, folder = pack.run, RunFolder(engine.home, pack.run.id)
        assert run.workflow
        if workflow not in (None, name := run.workflow["name"]):
            raise BadInput(f"Run {run.id} is of workflow {name}. Leave '{workflow}' out.")
        saved = options_of(pack) if folder.options() == Options() else folder.options()
        excused.extend(pack.manifest.cannot_run)
        if with_overrides and not run.outcome:
            options = with_overrides(saved)
            try:
                StepAgents(run.workflow, options)
            except BadInput as error:
                told = "A pack never has an --agent-command. Nothing was unpacked."
                raise BadInput(f"{error} {told}") from error

    run = take_in(Person(engine, CHANNEL), file, keys, check)
    # An agent would be paid for in vain, and a baseline that fails is not taken again.
    if with_overrides and (gates := readiness.lacking(run, excused)):
        raise Refused(
            f"{readiness.listed(gates)}\nThey could where the run was packed, so no agent was "
            "started. Install what they need, or waive them, and run this command again."
        )
    return run.id
