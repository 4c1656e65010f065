"""What `check` says of conditions, templates, schemas and command steps, and where it points."""

import pytest

from tests.support.definitions import mode, workflow

HEAD = """\
inputs:
  risk: {enum: [low, high], default: low}
  note: {type: string}
steps:
  size-up:
    mode: explore
    output:
      $defs: {area: {properties: {name: {type: string}}, required: [name]}}
      properties: {lines: {type: integer}, areas: {items: {$ref: "#/$defs/area"}}}
      required: [lines, areas]
  maybe: {needs: size-up, when: change.files > 3, run: date}
  each: {needs: maybe, foreach: change.files, run: date}
  beside: {needs: size-up, run: date}
  last:
    mode: explore
    needs: each
"""


def found(folder, text):
    """Each problem's rule and message, and the rest of the line from where it points."""
    problems = folder.write({"workflows/w.yaml": text}).problems()
    lines = text.splitlines()
    return [(p.rule, p.message, lines[p.line - 1][p.column - 1 :]) for p in problems]


@pytest.mark.parametrize(
    ("written", "rule", "says", "points_at"),
    [
        ("when: true and inputs.rsk == 'low'", "unknown-name", "mean 'risk'", "inputs.rsk"),
        ("when: risk == 'low'", "unknown-name", "mean inputs.risk", "risk =="),
        ("when: inputs.risk == high", "unknown-name", "in quotes", "high"),
        ("when: inputs.risk == 'hihg'", "wrong-type", "mean 'high'", "inputs.risk"),
        ("when: \"'hihg' != inputs.risk\"", "wrong-type", "inputs.risk is never", "\"'hihg'"),
        ("when: inputs.risk in ['low', 'mid']", "wrong-type", "never 'mid'", "inputs.risk"),
        ("when: not inputs.note", "wrong-type", "is text, not true or false", "inputs.note"),
        ("when: inputs.note > 3", "wrong-type", "cannot be compared", "inputs.note"),
        ("when: 3 in change.lines", "wrong-type", "'in' takes a list", "3 in"),
        ("when: change.files.length > 1", "wrong-type", "| length", "change.files"),
        ("when: change.lines | length > 1", "wrong-type", "takes a list", "change.lines"),
        ("when: change.size > 1", "unknown-name", "files, lines", "change.size"),
        ("when: steps.size-up.output.lines > 1", "bad-expression", "steps['", "-up"),
        ('when: steps["size-up"].output.line > 1', "unknown-name", "mean 'lines'", "steps["),
        ("when: steps.each.outputs", "unknown-name", "steps.each.output", "steps.each"),
        ("when: steps.eahc.output", "unknown-step", "mean 'each'", "steps.eahc"),
        ("when: steps.beside.output == 'x'", "not-an-ancestor", "'needs'", "steps.beside"),
        ("when: steps.maybe.output == 'x'", "missing-default", "| default", "steps.maybe"),
        ("when: steps.maybe.output | default('') == 1", "wrong-type", "is text", "steps.maybe"),
        ("when: item == 1", "unknown-name", "'foreach'", "item"),
        ("when: '{{ inputs.risk }}'", "bad-expression", "remove the {{", "'{{"),
        ("when: ${{ inputs.risk }}", "bad-expression", "remove the ${{", "${{"),
        ("when: $maybe.output == 'x'", "bad-expression", "steps.NAME.output", "$maybe"),
        ("when: inputs.note > '{{ inputs.risk }}'", "unfilled-template", "no quotes", "{{ inputs"),
        ('foreach: [a, "{{ inputs.note }}"]', "unfilled-template", "one expression", "{{ inputs"),
        ('model: "{{ inputs.note }}"', "unfilled-template", "model's name", "{{ inputs"),
        (
            "gates: [{name: g, run: '! grep {{ inputs.note }} log'}]",
            *("unfilled-template", "gate 'g'", "[{name"),
        ),
        (
            "gates: [{name: g, run: make, env: {A: '{{ steps.each.output }}'}}]",
            *("unfilled-template", "gate 'g'", "[{name"),
        ),
        ("prompt: Do ${{ inputs.note }}", "literal-text", "'$'", "${{"),
        ("foreach: [3.9, 3.10]", "literal-text", "reads 3.10 as 3.1", "3.10"),
        ("depends_on: each", "unknown-key", "mean 'needs'", "depends_on"),
        ("if: true", "unknown-key", "mean 'when'", "if"),
        ("when: true && false", "bad-expression", "'and'", "&&"),
        ("when: inputs.risk = 'low'", "bad-expression", "==", "= 'low'"),
        ("when: changed(inputs.note)", "bad-expression", "in quotes", "changed"),
        ("when: chnged('a')", "bad-expression", "mean 'changed'", "chnged"),
        ("when: changed('a/**, b/**')", "bad-pattern", "its own quotes", "a/**"),
        ("when:", "invalid-value", "no expression", ""),
        ("foreach: inputs.note", "wrong-type", "takes a list", "inputs.note"),
        ("prompt: Mind the note {{ note }}", "unknown-name", "inputs.note", "note }}"),
        (
            "prompt: |\n      {{ inputs.note }}\n\n      {{ inputs.not }}",
            "unknown-name",
            "'note'",
            "inputs.not }",
        ),
        ("prompt: >\n      One\n      two {{ x }}", "unknown-name", "no name 'x'", "x }}"),
        ("prompt: Do {{ inputs.note", "bad-expression", "end of template", "{{ inputs"),
        ("prompt: Do {% set a = 1 %}", "bad-expression", "has only", "{% set"),
        ("prompt: Do {{ inputs.note | safe }}", "bad-expression", "no filter 'safe'", "safe"),
        (
            "foreach: steps['size-up'].output.areas\n    prompt: Do {{ item.nam }}",
            *("unknown-name", "mean 'name'", "item.nam"),
        ),
        (
            "prompt: Do {% if steps.maybe.output is defined %}{% else %}"
            "{{ steps.maybe.output }}{% endif %}",
            *("missing-default", "can be skipped", "steps.maybe.output }}"),
        ),
        ("output: string", "invalid-value", "{type: string}", "string"),
        ("output: {type: str}", "bad-schema", "mean 'string'", "type"),
        ("output: {size: string}", "bad-schema", "under 'properties'", "size"),
        ("output: {properties: {a: {enmu: [1]}}}", "bad-schema", "mean 'enum'", "enmu"),
        ("output: {$ref: other.json}", "bad-schema", "only into this schema", "$ref"),
        ("output: {$ref: '#/default', default: {type: 1}}", "bad-schema", "nowhere", "$ref"),
        ("output: {$ref: '#'}", "bad-schema", "nowhere", "$ref"),
        ("output: {pattern: (}", "bad-schema", "regular expression", "pattern"),
        ("env: {A: b}", "invalid-value", "'prompt'", "env"),
        ("on_reject: abort", "ignored-key", "'approval'", "on_reject"),
        ("run: date", "invalid-value", "takes no 'mode'", "mode"),
    ],
)
def test_a_slip_is_named_where_it_stands(folder, written, rule, says, points_at):
    [(reported, message, rest)] = found(folder, f"{HEAD}    {written}\n")
    assert (reported, rest[: len(points_at)]) == (rule, points_at), message
    assert says in message


@pytest.mark.parametrize(
    "written",
    [
        "when: inputs.risk in ['low', 'high'] and 'a' in inputs.note and change.files",
        "when: steps.each.output | length > 0 and steps.each.output[0] != ''",
        "when: steps.maybe.output is defined and steps.maybe.output != ''",
        "when: false",
        "foreach: [0.5, 3, true, '3.10']",
        "foreach: '[inputs.note, \"b\"]'",
        "prompt: Spend {{ '$' }}{{ inputs.note }}, and read $HOME",
        "foreach: [style, safety]\n    prompt: Check {{ item }}.",
        "prompt: Do {% if steps.maybe.output | default('') %}{{ steps.maybe.output }}{% endif %}",
        "prompt: Do {% for a in steps['size-up'].output.areas %}{{ a.name }}{% endfor %}",
    ],
)
def test_sound_uses_pass(folder, written):
    assert found(folder, f"{HEAD}    {written}\n") == []


@pytest.mark.parametrize(
    ("first", "second", "rules"),
    [
        ("inputs.risk == 'high'", "inputs.risk == 'high'", []),
        ("inputs.risk == 'high'", "inputs.risk == 'low'", ["missing-default"]),
        ("change.files > 3", "change.files > 3", ["missing-default"]),
        (*["steps['size-up'].output.lines > 3"] * 2, ["missing-default"]),
    ],
)
def test_a_shared_condition_stands_for_a_default_only_if_it_cannot_change(
    folder, first, second, rules
):
    text = HEAD.replace("change.files > 3", f'"{first}"')
    text += f"    when: {second}\n    prompt: Do {{{{ steps.maybe.output }}}}\n"
    assert [rule for rule, *_ in found(folder, text)] == rules


def test_an_output_with_no_schema_cannot_be_read(folder):
    steps = {
        "explore": {"output": None},
        "careful": {"needs": "explore", "when": "steps.explore.output"},
    }
    assert [rule for rule, *_ in found(folder, workflow(steps))] == ["unknown-name"]


def test_a_default_must_fit_its_schema(folder):
    text = "inputs:\n  version: {type: string, default: 1.10}\nsteps: {explore: {}}"
    assert [(rule, rest) for rule, _, rest in found(folder, text)] == [("wrong-type", "1.10}")]


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"when": "change.lines > 9"}, "unless its 'when' holds"),
        ({"foreach": "change.files"}, "list is empty"),
        ({"foreach": []}, "list is empty"),
        ({"after_seal": True}, "after the seal"),
        ({"foreach": ["style", "safety"]}, None),
        ({"when": True}, None),
    ],
)
def test_only_a_step_that_always_runs_meets_a_requirement(folder, keys, says):
    steps = {"code": {"gates": ["seal"]}, "review": {"needs": "code", **keys}}
    problems = found(folder, workflow(steps, require=["verdict"]))
    assert [rule for rule, *_ in problems] == ["missing-requirement"] * bool(says)
    assert all(says in message and "'verdict': code;" in message for _, message, _ in problems)


def test_a_seal_is_certain_even_in_a_step_that_can_be_skipped(folder):
    steps = {"code": {}, "security": {"needs": "code", "when": "change.lines > 9"}}
    assert found(folder, workflow(steps, require=["seal"])) == []


@pytest.mark.parametrize("between", [{"run": "date"}, {"mode": "code", "when": "false"}])
def test_g2_an_edge_is_needed_across_a_command_or_a_skipped_step(folder, between):
    steps = {"plan": {}, "mid": {"needs": "plan", **between}, "review": {"needs": "mid"}}
    [(rule, message, _)] = found(folder, workflow(steps))
    assert rule == "missing-edge"
    assert "'review' can follow 'plan', across" in message
    # The advice works.
    advice = message.split("`")[1]
    folder.write({"modes/plan.md": f"---\n{advice}\n---\n"})
    assert folder.problems() == []


def test_steps_with_one_condition_need_no_edge_into_the_middle(folder):
    folder.write(
        {"modes/code.md": mode(allowed_transitions=["review"], verify=["scope", "lint", "tests"])}
    )
    assert folder.problems() == []  # so the built-in `quick` can start
    steps = {"security": {"when": "change.lines > 9"}}
    assert [rule for rule, *_ in found(folder, workflow(steps, extends="quick"))] == [
        "missing-edge"
    ]


def test_a_mode_that_only_a_command_follows_is_no_dead_end(folder):
    folder.write({"modes/drafting.md": mode(allow_clear=False, allowed_transitions=[])})
    assert (
        found(folder, workflow({"drafting": {}, "build": {"needs": "drafting", "run": "make"}}))
        == []
    )


def test_a_step_after_the_seal_follows_every_other_and_needs_no_edge(folder):
    steps = {"shipping": {"after_seal": True}, "code": {}, "security": {"needs": "code"}}
    folder.write({"modes/shipping.md": mode(), "workflows/w.yaml": workflow(steps)})
    spec = folder.catalog.for_workflow("w")["workflow"]
    assert spec["order"] == ["code", "security", "shipping"]
    assert spec["steps"]["shipping"]["needs"] == ["security"]


def test_an_agents_say_is_followed_through_a_command(folder):
    relay = {"run": 'echo "$A"', "env": {"A": "{{ steps.code.output }}"}, "needs": "code"}
    review = {"needs": "relay", "when": "steps.relay.output == 'risky'"}
    steps = {"code": {"output": {"type": "string"}}, "relay": relay, "review": review}
    assert [rule for rule, *_ in found(folder, workflow(steps))] == ["self-decided-review"]
    del relay["env"]
    assert found(folder, workflow(steps)) == []


def test_consecutive_steps_take_each_unit_as_a_group(folder):
    steps = {
        "plan": {},
        "code": {"needs": "plan", "each_unit": True},
        "review": {"needs": "code", "each_unit": True},
        "security": {"needs": "review"},
    }
    snapshot = folder.write({"workflows/w.yaml": workflow(steps)}).catalog.for_workflow("w")
    assert snapshot["workflow"]["unit_groups"] == [["code", "review"]]


@pytest.mark.parametrize(
    ("keys", "rule", "points_at"),
    [
        ({"env": {"A": "inputs.tag"}}, "literal-text", "inputs.tag"),
        ({"env": {"A": "item"}, "foreach": ["x"]}, "literal-text", "item"),
        ({"env": {"A": "${{ inputs.tag }}"}}, "literal-text", "${{"),
        ({"env": {"A": "a${HOME}"}}, "literal-text", "${HOME"),
        ({"run": "read tag < VERSION; push $tag"}, "literal-text", None),
        ({"run": "push ${tag}"}, "literal-text", "${tag"),
        ({"run": "push $INPUT_TAG"}, "literal-text", "$INPUT_TAG"),
        ({"run": "push $ITEM", "foreach": ["x"]}, "literal-text", "$ITEM"),
        ({"run": "push $tag", "env": {"tag": "{{ inputs.tag }}"}}, "literal-text", None),
        ({"run": "for item in a; do push $item; done", "foreach": ["x"]}, "literal-text", None),
        ({"run": "if [[ -f a ]]; then push; fi"}, "bash-only", "[[ -f"),
        ({"run": "set -euo pipefail"}, "bash-only", "pipefail"),
        ({"run": "cat <<< a"}, "bash-only", "<<<"),
        ({"run": "diff a <(push)"}, "bash-only", "<("),
        ({"run": "bash -c 'true; [[ -f a ]]'  # then source b"}, "bash-only", None),
        ({"run": "bash <<END\nset -o pipefail\nEND"}, "bash-only", None),
        ({"run": "grep [[:digit:]] a; echo open source code"}, "bash-only", None),
    ],
)
def test_a_command_is_warned_of_text_that_will_not_do_what_it_seems_to(
    folder, keys, rule, points_at
):
    text = workflow({"a": {"run": "make", **keys}}, inputs={"tag": {"type": "string"}})
    problems = [(name, str(points_at) in rest[:14]) for name, _, rest in found(folder, text)]
    assert problems == [(rule, True)] * bool(points_at)


def test_two_branches_are_told_of_the_order_that_loosens_no_mode(folder):
    steps = {
        "sort": {"mode": "explore", "output": {"type": "boolean"}},
        "study": {"mode": "explore", "needs": "sort", "when": "steps.sort.output"},
        "plan": {"needs": "sort", "when": "not steps.sort.output"},
        "code": {"needs": ["study", "plan"]},
    }
    [(_, message, _)] = found(folder, workflow(steps))
    assert "add 'study' to the 'needs' of 'plan'" in message
    steps["plan"]["needs"] = ["sort", "study"]
    assert found(folder, workflow(steps)) == []


def test_a_variable_that_yaml_would_change_is_a_warning(folder):
    text = "steps:\n  a: {run: make, env: {A: &n 3, B: *n, C: 0.5, D: true, PYTHON: 3.10}}\n"
    assert [(rule, rest) for rule, _, rest in found(folder, text)] == [("literal-text", "3.10}}")]
