"""Whatever value is put under whatever key, `check` reports problems and never crashes."""

import copy
import json
import random

import pytest

from orchestrator.definitions.problems import errors
from orchestrator.guidance.compose import engaged
from tests.support.definitions import PROSE

ROUNDS = 30
GIVEN = {
    "agents": {"a": {"source": "@project:style.md"}},
    "skills": ["style.md"],
    "context": ["style.md"],
}
GATES = [
    "lint",
    {"name": "types", "run": "mypy", "timeout": "1m", "recheck": False},
    {"uses": "coverage", "min": 1},
]
MODE = {
    "name": "drafting",
    "description": "Draft",
    "shortcut": "d",
    "advertised": True,
    "tools": {"safe": ["grep"], "block": ["git.push"], "default_action": "warn"},
    "blok": ["bash"],
    "allowed_transitions": ["ask"],
    "allow_clear": True,
    "gate_policy": "auto",
    "contributes": GIVEN,
    "on_activation_load_skills": ["style"],
    "verify": GATES,
    "detours": ["ask"],
    "delegates": {"a": "ask"},
}
STEP = {
    "mode": "drafting",
    "needs": ["drafting"],
    "gates": GATES,
    "skip": ["lint"],
    "attempts": 1,
    "timeout": 5,
}
DOCUMENTS = {
    "modes/drafting.md": {"mode": MODE},
    "overlays/o.md": {"overlay": {"target": "code", "modes": ["code"]}},
    "workflows/w.yaml": {"name": "w", "require": ["types"], "steps": {"drafting": {}, "b": STEP}},
    "config.yaml": {
        "default_workflow": "w",
        "gates": {"tests": {"run": "x"}, "mine": {"uses": "lint", "skip": "In CI"}},
        "commands": {"a b": ["git.read"]},
        "bundles": {"wiki": "."},
        "protect": ["x"],
        "baseline": GIVEN,
    },
}
ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    "",
    " ",
    "\0",
    "~\0",
    "é",
    "x" * 5000,
    "@project:" + "x" * 5000,
    "{0}",
    "a(",
    "..",
]
ODD += [[], [None], [[]], [{}], [1], {}, {"": None}, {"name": []}, "b", "drafting", "@project:*"]


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def saved(name, data):
    return (
        f"---\n{json.dumps(data)}\n---\n<!-- drop: Next -->"
        if name.endswith(".md")
        else json.dumps(data)
    )


@pytest.mark.parametrize("name", DOCUMENTS)
def test_an_odd_value_is_reported_or_works(folder, name):
    chance, refused = random.Random(name), 0
    folder.write({"style.md": PROSE} | {n: saved(n, data) for n, data in DOCUMENTS.items()})
    assert errors(folder.problems()) == []
    for _ in range(ROUNDS):
        data = json.loads(json.dumps(DOCUMENTS[name]))
        holder, key = chance.choice(list(slots(data)))
        holder[key] = copy.deepcopy(chance.choice(ODD))
        if errors(folder.write({name: saved(name, data)}).problems()):
            refused += 1
        else:
            assert engaged(folder.catalog.for_workflow("w"), "drafting")
    assert 0 < refused < ROUNDS
