"""What some built-in kinds do beyond `Gate`. A kind declares each by inheriting from it.

The engine, the driver and the audit ask for these, and never for a kind by its name. They are not
public API.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from orchestrator.gates.protocol import Reply, Result, Submission


class PerUnit:
    """It judges the change so far, so it also runs after each unit of an `each_unit` step."""


class RunsTests(PerUnit):
    """It runs a test suite. A gate that needs one and has no command borrows this gate's."""

    sealed_facts: ClassVar[tuple[str, ...]] = ()  # those of its facts that the seal carries

    @classmethod
    def beside(cls, result: Result, others: Iterable[Mapping[str, Any] | None]) -> Result:
        """Its result, given the facts of the run's other suites; None for one yet to run."""
        raise NotImplementedError


class Seals:
    """A workflow with this gate ends in a signed seal."""


class NeverLeftOut:
    """An author set it up, so in a bare run an obstacle is an error and not a reason to skip it."""


class ChecksStops:
    """It also reads an agent's last message when the agent stops."""

    @classmethod
    def stop_advice(cls, result: Result) -> str | None:
        """What to tell the agent, if this result should hold its stop."""
        raise NotImplementedError


class AssignsFault:
    """Its failure may be the code's fault or the step's own. The driver sends back only the first.

    Without this, a gate blames the step if it takes an artifact, and else the code.
    """

    @classmethod
    def faults_the_code(cls, result: Result, answered: bool) -> bool:
        """`answered`: a person has replied to the result's request."""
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


class Attested:
    """Its pass rests on somebody's word, which an audit can look for in the record (G5)."""

    def missing(self, record: Recorded) -> str | None:
        """Whose word the record lacks, as in "no person had approved"."""
        raise NotImplementedError
