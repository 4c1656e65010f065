"""Generated definitions: none crashes `check`, and a condition that it accepts has a value."""

import json
import random
import re

from orchestrator.definitions.language.evaluation import Change, Scope, holds, render_prompt
from tests.support.definitions import workflow

OUTPUT = {
    "properties": {
        "size": {"enum": ["small", "large"]},
        "count": {"type": "integer"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "limit": {"type": ["integer", "null"]},
        "note": {"type": "string"},
    },
    "required": ["size", "count", "tags", "limit"],
}
VALUE = {"size": "small", "count": 2, "tags": [], "limit": 5}  # `check` leaves a null to the run
ATOMS = [
    *(f"steps.{step}.output.{field}" for step in "ab" for field in OUTPUT["properties"]),
    *("steps.a.output", "inputs.dry", "change.files", "change.lines", "changed('**')", "item"),
    *("1", "-2.5", "'small'", "true", "[]", "['small', 'large']", "steps", "{}", "é"),
]
SOUND = [atom for atom in ATOMS[:-3] if not re.search(r"\.b\.|note|item", atom)]
FORMS = [
    *(f"({{}} {sign} {{}})" for sign in ("==", "!=", "<", ">=", "in", "not in", "and", "or")),
    *("(not {})", "({} | length)", "({} | default({}))", "({} | join)", "({} is defined)", "{}.x"),
]
JUNK = [
    None,
    True,
    3,
    "",
    "x",
    "{{",
    "#",
    [],
    [None],
    [[]],
    ["code"],
    {},
    {"a": None},
    {"name": []},
]


def expression(chance, depth):
    if not depth or chance.random() < 0.25:
        return chance.choice(ATOMS if chance.random() < 0.3 else SOUND)
    return chance.choice(FORMS).format(*(expression(chance, depth - 1) for _ in "ab"))


def test_a_condition_that_check_accepts_can_be_evaluated(folder):
    chance = random.Random(1)
    texts = list(dict.fromkeys(expression(chance, 2) for _ in range(1500)))
    steps = {
        "a": {"run": "a", "output": OUTPUT},
        "b": {"run": "b", "output": OUTPUT, "needs": "a", "when": "inputs.dry"},
    }
    lines = ["inputs: {dry: {type: boolean}}", "steps:"]
    lines += [f"  {name}: {json.dumps(step)}" for name, step in steps.items()]
    lines += [f"  s{n}: {{run: c, needs: b, when: {json.dumps(t)}}}" for n, t in enumerate(texts)]
    problems = folder.write({"workflows/w.yaml": "\n".join(lines)}).problems()
    faulty = {problem.line for problem in problems}
    accepted = [text for line, text in enumerate(texts, 5) if line not in faulty]
    assert 100 < len(accepted) < len(texts) - 100
    scope = Scope({"dry": False}, {"a": VALUE}, lambda: Change(["a.py"], 3))
    for text in accepted:
        assert holds(text, scope) in (True, False)
        assert isinstance(render_prompt(f"{{{{ {text} }}}}", scope), str)


def test_no_value_under_any_key_crashes_check(folder):
    chance = random.Random(2)
    step_keys = "when foreach run env output prompt after_seal each_unit needs gates skip mode"
    mode_keys = "tools verify allowed_transitions contributes detours shortcut delegates"
    schema_keys = "type enum properties required items $ref default additionalProperties $defs"

    def junk(keys):
        return {key: chance.choice(JUNK) for key in chance.sample(keys.split(), 2)}

    for number in range(60):
        read = {"when": "inputs.a.x == steps.plan.output[0]", "foreach": "inputs.a"}
        steps = {"plan": {"output": junk(schema_keys)}, "code": read, "review": junk(step_keys)}
        top = {"inputs": {"a": junk(schema_keys)}} if number % 4 else junk("inputs require name")
        front = json.dumps({"mode": {"extends": "code", **junk(mode_keys)}})
        folder.write({f"workflows/w{number}.yaml": workflow(steps, extends="feature", **top)})
        folder.write({f"modes/drafting-{number}.md": f"---\n{front}\n---\n"})
    assert {"bad-schema", "invalid-value", "bad-expression"} <= folder.rules()
