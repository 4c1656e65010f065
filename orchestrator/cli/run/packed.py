"""`modegate run --resume FILE`: what comes before the driver takes over."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.engine.driver.folder import Options, RunFolder
from orchestrator.engine.driver.turns import CHANNEL
from orchestrator.engine.person import Person
from orchestrator.engine.run.engine import Engine
from orchestrator.errors import BadInput
from orchestrator.hosts.headless.step_agents import StepAgents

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
    from orchestrator.cli.packs import (
        take_in,
    )  # most runs need none of this, and it is slow to load
    from orchestrator.packs.unpacking import options_of

    def check(pack: "Pack") -> None:
        run, folder = pack.run, RunFolder(engine.home, pack.run.id)
        assert run.workflow
        if workflow not in (None, name := run.workflow["name"]):
            raise BadInput(f"Run {run.id} is of workflow {name}. Leave '{workflow}' out.")
        saved = options_of(pack) if folder.options() == Options() else folder.options()
        if with_overrides and not run.outcome:
            StepAgents(run.workflow, with_overrides(saved))

    return take_in(Person(engine, CHANNEL), file, keys, check).id
