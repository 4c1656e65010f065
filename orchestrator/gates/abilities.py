"""What some built-in kinds do beyond `Gate`. A kind declares each by inheriting from it.

The engine, the driver and the audit ask for these, and never for a kind by its name. They are not
public API.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from orchestrator.gates.protocol import Reply, Result, Submission
from orchestrator.journal.approvers import Quorum

# A key of the facts that `accept` returns: what to do next, in place of the usual way on.
ADVICE = "advice"


class PerUnit:
    """A gate that judges the change so far, so it also runs after each unit under `each_unit`."""


class RunsTests(PerUnit):
    """A gate that runs a test suite. Gates with no test command of their own borrow its command."""

    sealed_facts: ClassVar[tuple[str, ...]] = ()  # the names of the facts that go into the seal

    @classmethod
    def beside(cls, result: Result, others: Iterable[Mapping[str, Any] | None]) -> Result:
        """Revise a result, given the facts of the run's other suites (None if not yet run)."""
        raise NotImplementedError


class ReadsCoverage:
    """A gate that reads coverage. Unless it has a command, the suites report that too."""


class Seals:
    """A workflow with this gate ends in a signed seal."""


class RunsAnyCommand:
    """A gate whose command is its author's own, and so may do anything.

    It does not run while an approval before it waits. If it cannot run, a bare run reports an
    error, and does not leave it out.
    """


class ChecksEdits:
    """A gate that holds a step to what it may write. A step with none is given one."""


class ChecksEarly:
    """A gate that judges only the change, so it can tell the writing step before its own."""


class ChecksStops:
    """A gate that also checks an agent's last message when the agent stops."""

    @classmethod
    def stop_advice(cls, result: Result) -> str | None:
        """What to tell the agent, if this result should keep it from stopping."""
        raise NotImplementedError


class AssignsFault:
    """A gate that says if the code or the step is at fault. The driver reworks only faulty code.

    Without this, a gate blames the step if it takes an artifact, and else the code.
    """

    @classmethod
    def faults_the_code(cls, result: Result, answered: bool) -> bool:
        """Whether the code is at fault. `answered` means that a person replied to the request."""
        raise NotImplementedError


@dataclass(frozen=True)
class Recorded:
    """What a run's record holds for one visit, with no files at hand."""

    tree: str
    submissions: Mapping[str, Sequence[Submission]]
    authors: frozenset[str]
    replies: Mapping[str, Reply]

    def is_granted(self, subject: str) -> bool:
        return subject in self.replies and self.replies[subject].granted


class NamesApprovers:
    """A gate whose options may say whose signatures its request needs."""

    @classmethod
    def quorum(cls, options: Mapping[str, Any]) -> Quorum | None:
        raise NotImplementedError


class Attested:
    """A gate that passes on somebody's approval, which an audit looks for in the record (G5)."""

    def missing(self, record: Recorded) -> str | None:
        """Say which approval the record lacks, as in "no person had approved"."""
        raise NotImplementedError
