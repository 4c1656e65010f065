"""Grouping the requests that wait for a person, and answering a group."""

from collections.abc import Sequence
from typing import Any

from orchestrator.engine.person import Person
from orchestrator.engine.report import report
from orchestrator.engine.run.engine import Engine
from orchestrator.journal.home import state_home

Request = dict[str, Any]  # as `engine.run.status.request_summary` gives it


def questions(requests: Sequence[Request]) -> list[list[Request]]:
    """The requests in groups that one answer covers: a step's gates and move, or a single call.

    A call that does not block the agent is left out, as the host itself asks the person about it.
    """
    groups: dict[object, list[Request]] = {}
    for request in requests:
        if request["kind"] != "call":
            groups.setdefault((request["step"], request["blocking"]), []).append(request)
        elif request["blocking"]:
            groups[request["id"]] = [request]
    return list(groups.values())


def in_full(run: str, requests: Sequence[Request]) -> Sequence[Request]:
    """The requests with the documents that they are about, which only this machine has."""
    if not any(request["kind"] == "gate" for request in requests):
        return requests
    with Engine(state_home()) as engine:
        shown = {each["id"]: each for each in report(engine, engine.store.run(run))["requests"]}
    return [shown.get(request["id"], request) for request in requests]


def answer(run: str, shown: Sequence[int], granted: bool, reason: str) -> None:
    """Answers exactly the requests that the page showed, or none if any has changed since."""
    with Engine(state_home()) as engine:
        person = Person(engine, "web")
        asked = [person.questions(run, request) for request in dict.fromkeys(shown)]
        person.answer(asked[0][0], [request for _, [request] in asked], granted, reason)
