"""Each rule of `check`, with definitions that break it and similar ones that do not."""

import pytest

from orchestrator.definitions.rules import RULES
from tests.support.definitions import BODY, PROSE, mode, workflow

M, OTHER, W, CONFIG = "modes/drafting.md", "modes/editing.md", "workflows/w.yaml", "config.yaml"
STYLE = "context/style.md"
PAIR = "<!-- mode:plan -->a<!-- /mode --><!-- mode:code -->b<!-- /mode -->"
LONE = "<!-- mode:plan -->a<!-- /mode -->"
OVERLAY = "---\noverlay: {{target: code}}\n---\n<!-- add: {} -->\nMore.\n"
AGENT = {"agents": {"critic": {"instruction": "Find faults."}}}
WHOLE_PLAN_MODE = {"modes/plan.md": mode(verify=["unchanged", "plan", "approval"])}


def m(body=BODY, **keys):
    return {M: mode(body, **keys)}


def w(steps, **keys):
    return {W: workflow(steps, **keys)}


def after(need, **keys):
    return {"needs": [need], **keys}


def two_bundles(**first):
    return {CONFIG: "bundles: {a: a, b: b}", f"../a/{M}": mode(**first), f"../b/{M}": mode()}


def styled(text, body=f"Follow the style. {BODY}"):
    return {STYLE: text, **m(body, contributes={"context": ["style"]})}


def always_on(text):
    return {STYLE: text, CONFIG: "baseline: {context: [style]}"}


def with_skill(safe):
    keys = {"contributes": {"skills": ["tone"]}, "tools": {"safe": safe}}
    return {"skills/tone/SKILL.md": PROSE, **m(f"Load tone. {BODY}", **keys)}


def approved(detour):
    gated = w({"drafting": {"gates": ["approval"]}, "code": after("drafting")})
    return gated | m(detours=[detour])


def reading(expression, **first):
    """A step with a condition, after one that gives a size."""
    output = {"properties": {"size": {"type": "integer"}, "note": {}}, "required": ["size"]}
    steps = {"ask": {"output": output, **first}, "careful": after("ask", when=expression)}
    return {W: workflow(steps | {"ask": steps["ask"] | {"mode": "explore"}})}


def reviewed(when):
    code = {"output": {"type": "boolean"}}
    return w({"code": code, "review": after("code", when=when)})


def each_file(last):
    each = after("first", run="true", foreach="change.files")
    return w({"first": {"mode": "careful"}, "each": each, last: after("each")})


def units(first, second):
    return w({first: {"each_unit": True}, second: after(first, each_unit=True)})


SIZED = reading("steps.ask.output.size > 1")
SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDDRTE1K1ekwj25Fr64+Il1w7LIqInIRLBQ+UK2ai7Kb"
EXAMPLES = {
    "bad-expression": (reading("steps.ask.output.size + 1"), SIZED),
    "bad-schema": (reading("true", output={"type": "text"}), SIZED),
    "unknown-name": (reading("steps.ask.output.sise > 1"), SIZED),
    "wrong-type": (reading("steps.ask.output.size == '1'"), SIZED),
    "not-an-ancestor": (reading("true", when="steps.careful.output"), SIZED),
    "missing-default": (
        reading("steps.ask.output.size > 1", when="change.lines > 0"),
        reading("steps.ask.output.size | default(0) > 1", when="change.lines > 0"),
    ),
    "optional-field": (reading("steps.ask.output.note"), SIZED),
    "template-in-run": (
        w({"a": {"run": "echo {{ change.lines }}"}}),
        w({"a": {"run": "docker inspect -f '{{.Id}} {{json .State}}' web"}}),
    ),
    "unfilled-template": (
        w({"explore": {"model": "{{ inputs.m }}"}}, inputs={"m": {"type": "string"}}),
        w({"explore": {"gates": [{"name": "ci", "run": "! grep -r '{{ inputs.m }}' .github"}]}}),
    ),
    "literal-text": (
        w({"a": {"run": "make", "env": {"PATH": "bin:$PATH"}}}),
        w({"a": {"run": 'export PATH="bin:$PATH"; make'}}),
    ),
    "bash-only": (w({"a": {"run": "source vars"}}), w({"a": {"run": ". ./vars"}})),
    "misplaced-step": (
        w({"code": {}, "push": {"run": "git push", "after_seal": True}}),
        w({"security": {}, "push": {"run": "git push", "after_seal": True}}),
    ),
    "bad-extends": ({W: "extends: featur"}, {W: "extends: feature"}),
    "self-decided-review": (reviewed("steps.code.output"), reviewed("change.lines > 5")),
    "early-list": (each_file("careful"), each_file("explore")),
    "ungrouped-units": (units("careful", "ask"), units("code", "review")),
    "unreadable-file": ({M: mode().encode("utf-16")}, {M: mode().encode("utf-8-sig")}),
    "too-large": (m("x" * 2**20), m()),
    "syntax": ({W: "steps: {plan: {}"}, {W: "steps: {plan: {}}"}),
    "duplicate-key": ({W: "steps:\n  plan:\n  plan:\n"}, {W: "steps:\n  plan:\n"}),
    "unknown-key": (w({"plan": {"atempts": 2}}), w({"plan": {"attempts": 2}})),
    "invalid-value": (w({"plan": {"timeout": "soon"}}), w({"plan": {"timeout": "5m"}})),
    "bad-pattern": ({CONFIG: "protect: a, b"}, {"../a": "", CONFIG: "protect: '{a,b}'"}),
    "misnamed-file": ({"config.yml": ""}, {CONFIG: ""}),
    "unmatched-pattern": ({CONFIG: "protect: [a]"}, {"../src/a": "", CONFIG: "protect: [a]"}),
    "wrong-case": ({"../A": "", CONFIG: "secrets: [a]"}, {"../A": "", CONFIG: "secrets: [A]"}),
    "ignored-file": ({"modes/drafting.txt": mode()}, {"modes/drafting.MD": mode()}),
    "idle-pattern": ({CONFIG: "secrets: [a]"}, {"../a": "", CONFIG: "secrets: [a]"}),
    "unknown-gate": (m(verify=["test"]), m(verify=["tests"])),
    "unknown-mode": (w({"plna": {}}), w({"plna": {"mode": "plan"}})),
    "unknown-step": (w({"plan": {}, "code": after("pln")}), w({"plan": {}, "code": after("plan")})),
    "unknown-workflow": (
        {CONFIG: "default_workflow: featur"},
        {CONFIG: "default_workflow: feature"},
    ),
    "step-cycle": (
        w({"plan": after("code"), "code": after("plan")}),
        w({"plan": {}, "code": after("plan")}),
    ),
    "missing-edge": (
        w({"plan": {}, "review": after("plan")}),
        w({"code": {}, "review": after("code")}),
    ),
    "early-write": (approved("debug"), approved("ask")),
    "missing-requirement": (
        w({"code": {"skip": ["tests"]}}, require=["tests"]),
        w({"code": {"skip": ["lint"]}}, require=["tests"]),
    ),
    "escaping-mention": (
        {"../notes.md": PROSE, **m(f"@project:../notes.md\n{BODY}")},
        {"notes.md": PROSE, **m(f"@project:notes.md\n{BODY}")},
    ),
    "bad-region": ({STYLE: "<!-- mode:plan -->a"}, {STYLE: LONE}),
    "bad-overlay": (
        {"overlays/o.md": OVERLAY.format("Step")},
        {"overlays/o.md": OVERLAY.format("Steps")},
    ),
    "too-many-pairs": (
        {STYLE: PAIR, CONFIG: "max_paired_regions: 0"},
        {STYLE: LONE, CONFIG: "max_paired_regions: 0"},
    ),
    "ignored-key": (m(tool_policies={"safe": ["grep"]}), m(tools={"safe": ["grep"]})),
    "doubtful-value": (m(default_action="continue"), m(default_action="allow")),
    "name-mismatch": (m(name="draughting"), m(name="drafting")),
    "unknown-transition": (m(allowed_transitions=["reveiw"]), m(allowed_transitions=["review"])),
    "unreachable-step": (
        w({"explore": {}, "careful": {}}),
        w({"explore": {}, "careful": after("explore")}),
    ),
    "unreachable-mode": (
        m(advertised=False, shortcut=False, default_action="allow"),
        m(advertised=False, default_action="allow"),
    ),
    "dead-end": (
        m(allow_clear=False, allowed_transitions=["editing"])
        | {OTHER: mode(allow_clear=False, allowed_transitions=["drafting"])},
        m(allow_clear=False, allowed_transitions=["editing"]) | {OTHER: mode()},
    ),
    "unusable-built-in": ({"modes/plan.md": mode()}, WHOLE_PLAN_MODE),
    "too-few-approvers": (
        {"config.yaml": "waivers: {count: 2}", "allowed_signers": f"a,b {SSH_KEY}"},
        {"config.yaml": "waivers: {count: 1}", "allowed_signers": f"a,b {SSH_KEY}"},
    ),
    "bad-key": ({"allowed_signers": SSH_KEY}, {"allowed_signers": f"a {SSH_KEY}"}),
    "missing-script": (
        {"config.yaml": "notify: sh .modegate/tell.sh"},
        {"config.yaml": "notify: sh .modegate/tell.sh >> logs/told.txt", "tell.sh": "cat"},
    ),
    "dropped-gate": (
        {
            "modes/plan.md": mode(
                verify=["unchanged", {"name": "plan", "uses": "scope"}, "approval"]
            )
        },
        WHOLE_PLAN_MODE,
    ),
    "shell-bypass": (
        m(tools={"warn": ["bash"]}),
        m(tools={"warn": ["bash"], "block": ["filesystem.write", "shell.execute"]}),
    ),
    "agents-without-delegate": (
        m(f"Ask the critic. {BODY}", contributes=AGENT),
        m(f"Ask the critic. {BODY}", contributes=AGENT, tools={"warn": ["delegate"]}),
    ),
    "skills-without-load": (with_skill([]), with_skill(["load_skill"])),
    "confirm-on-read": (m(tools={"confirm": ["grep"]}), m(tools={"confirm": ["web_fetch"]})),
    "two-tiers": (
        m(tools={"safe": ["grep"], "block": ["grep"]}),
        m(tools={"safe": ["grep"], "block": ["glob"]}),
    ),
    "unknown-capability": (m(tools={"block": ["git.psuh"]}), m(tools={"block": ["git.push"]})),
    "generic-name": ({"modes/design.md": mode()}, {"modes/api-design.md": mode()}),
    "opaque-name": ({"modes/sd.md": mode()}, m(shortcut="sd")),
    "shortcut-clash": (m(shortcut="plan"), m(shortcut="draft")),
    "quoted-false": (m(shortcut="false"), m(shortcut=False)),
    "hidden-restricts": (m(advertised=False), m(advertised=False, default_action="allow")),
    "hidden-named": (always_on("Try mode-design."), always_on("Try careful.")),
    "unmentioned-contribution": (styled(PROSE, BODY), styled(PROSE)),
    "narrated-transition": (
        m("Then call mode(operation='set', name='code').", allowed_transitions=["review"]),
        m("Never switch to code mode. Go to `review`.", allowed_transitions=["review"]),
    ),
    "no-way-out": (m("Write the draft."), m()),
    "unresolved-mention": (
        m(f"@project:notes.md\n{BODY}"),
        {"notes.md": PROSE, **m(f"@project:notes.md\n{BODY}")},
    ),
    "heavy-baseline": (always_on("word " * 410), always_on("word " * 390)),
    "heavy-body": (m("word " * 1250 + BODY), m("word " * 1150 + BODY)),
    "tiny-contribution": (styled("Be brief."), styled(PROSE)),
    "unusable-bundle": (
        {CONFIG: f"bundles: {{acme: {{git: ../acme, rev: {'a' * 40}}}}}"},
        {CONFIG: "bundles: {acme: acme}", "../acme/README.md": ""},
    ),
    "bundle-clash": (two_bundles(), two_bundles(extends="drafting")),
    "paired-regions": ({STYLE: PAIR}, {STYLE: LONE}),
}


@pytest.mark.parametrize("rule", RULES)
def test_the_failing_example_breaks_its_rule(folder, rule):
    assert rule in folder.write(EXAMPLES[rule][0]).rules()


@pytest.mark.parametrize("rule", RULES)
def test_the_passing_example_is_clean(folder, rule):
    assert folder.write(EXAMPLES[rule][1]).problems() == []


def test_the_built_ins_are_clean(folder):
    assert folder.problems() == []
