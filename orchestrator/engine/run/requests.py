"""A run's questions that wait for a person, and the signatures that they have so far."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from orchestrator.journal import events
    from orchestrator.journal.shapes import Signature


class OpenRequests:
    def __init__(self) -> None:
        self.requests: dict[int, events.ApprovalRequested] = {}  # unanswered, by id
        self._about_calls: dict[str, dict[str, int]] = {}  # subject -> step -> its last request
        self._first_askings: dict[int, events.ApprovalRequested] = {}  # by the id of a repeat
        self._signatures: dict[int, list[Signature]] = {}  # by the id of the first asking

    def awaited(self) -> list[events.ApprovalRequested]:
        """The open requests whose answer is the only thing that an agent still needs."""
        return [request for request in self.requests.values() if request.blocking]

    def first_asking(self, request: events.ApprovalRequested) -> events.ApprovalRequested:
        """An open request is recorded again when only `blocking` changes. It is the same asking."""
        # The record's own, as `request` may be a copy with documents to read.
        return self._first_askings.get(request.seq) or self.requests[request.seq]

    def signatures_on(self, request: events.ApprovalRequested) -> list[Signature]:
        return self._signatures.get(self.first_asking(request).seq, [])

    def _open_request(self, new: events.ApprovalRequested) -> None:
        """It replaces an open one on the same topic. Those about calls can be thousands."""
        if new.kind == "call":
            by_step = self._about_calls.setdefault(new.subject, {})
            self.requests.pop(by_step.get(new.step, 0), None)
            by_step[new.step] = new.seq
        else:
            for old in self.requests.values():
                if old.kind == new.kind and {**old.data, "blocking": new.blocking} == new.data:
                    self._first_askings[new.seq] = self.first_asking(old)
            self._drop_requests(lambda request: _topic(request) == _topic(new))
        self.requests[new.seq] = new

    def _drop_requests(self, drop: Callable[[events.ApprovalRequested], bool]) -> None:
        self.requests = {id: request for id, request in self.requests.items() if not drop(request)}

    def _drop_requests_for_call(self, subject: str) -> None:
        for id in self._about_calls.pop(subject, {}).values():
            self.requests.pop(id, None)

    def _add_signature(self, event: events.ApprovalSigned) -> None:
        first = self.first_asking(self.requests[event.request])
        self._signatures.setdefault(first.seq, []).append(event.signature)


def _topic(request: events.ApprovalRequested) -> tuple[str | None, ...]:
    """A request's topic. A new request replaces an open request with the same topic."""
    return (
        request.step,
        request.kind,
        request.subject if request.kind == "waiver" else request.gate,
        request.unit,
    )
