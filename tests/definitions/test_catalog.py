"""Discovery, gates, errors and limits."""

import json
from pathlib import Path

import pytest

from orchestrator.definitions.identity import workflow_digest
from orchestrator.definitions.load.discovery import BUILT_INS
from orchestrator.definitions.problems import DefinitionError, NotFound
from tests.support.definitions import Definitions, mode, workflow


def errors_of(folder, name="w"):
    with pytest.raises(DefinitionError) as raised:
        folder.catalog.for_workflow(name)
    return str(raised.value).splitlines()


def gates_of(folder, step):
    gates = folder.catalog.for_workflow("w")["workflow"]["steps"][step]["gates"]
    return {gate["name"]: gate for gate in gates}


def test_the_first_layer_with_a_name_wins(folder):
    layers = {
        ".modegate/modes/plan.md": folder.root / ".modegate",
        ".amplifier/modes/plan.md": folder.root / ".amplifier",
        "~/.modegate/modes/plan.md": Path.home() / ".modegate",
        "~/.amplifier/modes/plan.md": Path.home() / ".amplifier",
        "@wiki:modes/plan.md": folder.root.parent / "wiki",
    }
    folder.write({"config.yaml": "bundles: {wiki: ../wiki}"})
    folder.write({base / "modes/plan.md": mode() for base in layers.values()})
    for label, base in layers.items():
        assert folder.mode("plan")["source"] == label
        (base / "modes/plan.md").unlink()
    assert folder.mode("plan")["source"] == "built-in:modes/plan.md"


@pytest.mark.parametrize("broken", ["text", "link"])
def test_g7_a_broken_mode_does_not_fall_through_to_the_one_it_shadows(folder, broken):
    folder.write({"modes/README.md": "Our modes."})
    path = folder.root / ".modegate/modes/code.md"
    path.write_text("---\nmode: [\n---\n") if broken == "text" else path.symlink_to("gone.md")
    assert "code" not in folder.catalog.modes()
    assert errors_of(folder, "feature")[0].startswith(".modegate/modes/code.md:")
    with pytest.raises(DefinitionError):
        folder.mode("plan")  # it leads to code
    assert "code" not in folder.catalog.for_mode("explore")["modes"]


def test_a_workflow_pins_its_modes_with_their_detours_and_no_others(folder):
    snapshot = folder.catalog.for_workflow("feature")
    assert list(snapshot["modes"]) == ["code", "debug", "plan", "review", "security"]
    assert json.loads(json.dumps(snapshot)) == snapshot


def test_an_unknown_name_suggests_the_near_one(folder):
    with pytest.raises(NotFound, match="did you mean 'feature'"):
        folder.catalog.for_workflow("featrue")
    with pytest.raises(NotFound):
        folder.catalog.for_mode("../modes/plan")


def test_every_error_comes_at_once_with_its_place_and_near_match(folder):
    text = """\
max_rewrok: 2
steps:
  plan: {}
  code:
    needs: [pln]
    attempts: true
    gates:
      - uses: coverage
        mn: 90
      - uses: covrage
  reveiw:
    needs: [code]
    skip: [coverage]
"""
    folder.write({"workflows/w.yaml": text, "config.yaml": "commands:\n  acme: filesystem.raed\n"})
    expected = [
        ("config.yaml:2:9", "'filesystem.read'"),
        ("w.yaml:1:1", "'max_rework'"),
        ("w.yaml:5:13", "'plan'"),
        ("w.yaml:6:15", "a whole number"),
        ("w.yaml:9:9", "'min'"),
        ("w.yaml:10:9", "'coverage'"),
        ("w.yaml:11:3", "'review'"),
    ]
    for line, (place, advice) in zip(errors_of(folder), expected, strict=True):
        assert f"{place}: error" in line
        assert advice in line


def test_a_cycle_is_printed(folder):
    steps = {"plan": {}, "code": {"needs": ["plan", "review"]}, "review": {"needs": ["code"]}}
    [line] = errors_of(folder.write({"workflows/w.yaml": workflow(steps)}))
    assert "code -> review -> code" in line


def test_g6_a_mode_that_shadows_a_built_in_cannot_drop_a_required_gate(folder):
    [line] = errors_of(folder.write({"modes/plan.md": mode()}), "feature")
    assert "without 'approval': plan -> code -> review -> security" in line


def test_a_required_gate_cannot_be_skipped_in_the_config(folder):
    folder.write({"config.yaml": "gates: {tests: {skip: Too slow}}"})
    assert "it is skipped (Too slow)" in errors_of(folder, "feature")[0]


def test_a_gates_settings_come_from_the_config_then_the_mode_then_the_step(folder):
    own = [{"name": "tests", "timeout": "2m"}, {"name": "slow", "uses": "tests"}, "types"]
    folder.write(
        {
            "config.yaml": "gates: {tests: {run: 'a {report}', timeout: 1m}, types: {run: mypy}}",
            "modes/building.md": mode(verify=["lint", {"name": "tests", "run": "b {report}"}]),
            "workflows/w.yaml": workflow(
                {"building": {"gates": own, "skip": {"lint": "No linter"}}}
            ),
        }
    )
    gates = gates_of(folder, "building")
    assert list(gates) == ["lint", "tests", "slow", "types"]
    assert gates["tests"]["options"] == {"run": "b {report}", "timeout": "2m"}
    assert (gates["slow"]["kind"], gates["slow"]["options"]["run"]) == ("tests", "a {report}")
    assert gates["types"]["kind"] == "command"
    assert gates["lint"]["skip"] == "No linter"


@pytest.mark.parametrize(
    "gate",
    [{"name": "verdict", "uses": "command", "run": "exit 0"}, {"name": "verdict", "skip": "In CI"}],
)
def test_a_step_drops_a_gate_only_under_skip(folder, gate):
    [line] = errors_of(folder.write({"workflows/w.yaml": workflow({"review": {"gates": [gate]}})}))
    assert "cannot change kind" in line or "under the step's 'skip:'" in line


def test_yaml_reads_as_its_author_meant(folder):
    text = """\
max_rework: 010
steps:
  on: &base {mode: explore, timeout: 90}
  2: {<<: *base, needs: "on"}
  2024-01-01: {mode: explore, needs: [2]}
---
"""
    spec = folder.write({"workflows/w.yml": text}).catalog.for_workflow("w")["workflow"]
    assert (spec["max_rework"], spec["order"]) == (10, ["on", "2", "2024-01-01"])
    assert spec["steps"]["2"]["timeout"] == 90


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BOMB, "100,000 YAML nodes"),
        ("steps: &a {x: *a}", "refers to no anchor"),
        ("steps: " + "[" * 200_000, "64 levels"),
        ("#" * (2**20 + 1), "1 MiB"),
        ("steps:\n" + "".join(f"  s{n}:\n" for n in range(10_001)), "limit of 10,000"),
        ("steps: !!python/object/apply:os.system [x]", "not supported"),
        ("steps: {plan: {}}\n---\nsteps: {code: {}}", "second YAML document"),
        ("steps:\n\tplan: {}", "plain spaces"),
        ("steps: {plan: {}}\0", "U+0000"),
        ("description: café".encode("cp1252"), "save the file as UTF-8"),
        ("```yaml\nsteps: {plan: {}}\n```", "code fence"),
        ("name:\xa0w\nsteps: {plan: {}}", "line 1 has a no-break space"),
        ("max_rework: '2'\nsteps: {plan: {}}", "without quotes"),
        ("", "'steps' is missing"),
        ("- plan", "the file takes keys with values"),
        ("steps: [plan, code]", "'steps' takes keys with values"),
    ],
    ids=lambda value: value[:20] if len(value) < 40 else "long",
)
def test_bad_input_is_refused_with_its_cause(folder, text, cause):
    [line] = errors_of(folder.write({"workflows/w.yaml": text}))
    assert cause in line


def test_the_longest_workflow_loads_and_its_cycle_is_found(folder):
    chain = "".join(f"  s{n}: {{mode: ask, needs: [s{n - 1}]}}\n" for n in range(1, 10_000))
    folder.write({"workflows/w.yaml": "steps:\n  s0: {mode: ask}\n" + chain})
    assert folder.catalog.for_workflow("w")["workflow"]["order"][-1] == "s9999"
    folder.write({"workflows/w.yaml": "steps:\n  s0: {mode: ask, needs: [s9999]}\n" + chain})
    [line] = errors_of(folder)
    assert "s0 -> s1" in line
    assert len(line) < 400


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"config.yaml": "bundles: {wiki: ../gone}"}, "no folder '../gone'"),
        ({"config.yaml": "version: 2"}, "should be 1"),
        ({"config.yaml": "sandbox: 'no'"}, "true or false"),
        ({"config.yaml": "gates: {lint: {skip: true}}"}, "takes a reason"),
        ({"config.yml": "sandbox: true"}, "rename this file"),
    ],
)
def test_a_broken_config_stops_every_run(folder, files, cause):
    with pytest.raises(DefinitionError, match=cause):
        folder.write(files).mode("explore")


def test_g6_bundles_are_protected_but_a_project_that_is_one_keeps_its_code(folder):
    folder.write({"config.yaml": "bundles: {me: ., wiki: vendor/wiki/}", "../vendor/wiki/a.md": ""})
    protect = folder.catalog.config()["protect"]
    assert {"vendor/wiki", "modes", "context"} <= {*protect}
    assert "." not in protect


def digest_of(root, files):
    base = {"modes/drafting.md": mode(), "workflows/w.yaml": workflow({"drafting": {}})}
    return workflow_digest(Definitions(root, base | files).catalog.for_workflow("w"))


def test_the_digest_ignores_the_checkout_and_the_wording(tmp_path):
    reworded = {"modes/drafting.md": "\n" + mode("Other words.", description="New")}
    assert digest_of(tmp_path / "a", {}) == digest_of(tmp_path / "b", reworded)


def test_the_digest_ignores_layout_staffing_and_a_copy_with_the_same_rules(tmp_path):
    plain = {
        "workflows/w.yaml": "steps:\n  drafting:\n  review: {needs: [drafting]}\n",
        "modes/drafting.md": mode(tools={"safe": ["grep", "glob"]}, allow_clear=True),
    }
    dressed = {
        "workflows/w.yaml": b"# Ours\r\nname: w\r\nsteps:\r\n  drafting: {model: big}\r\n"
        b"  review:\r\n    needs: ['drafting']\r\n",
        "modes/drafting.md": mode(allow_clear=True, tools={"safe": ["glob", "grep"]}),
        "modes/review.md": (BUILT_INS / "modes/review.md").read_text() + "Be kind.\n",
        "config.yaml": "version: 1\ndefault_workflow: w\n",
    }
    assert digest_of(tmp_path / "a", plain) == digest_of(tmp_path / "b", dressed)


def test_the_digest_counts_a_key_that_a_mode_gives_twice(tmp_path):
    text = "---\nmode:\n%s  default_action: allow\n---\nWork.\n"
    once, twice = ({"modes/drafting.md": text % key} for key in ("", "  default_action: block\n"))
    assert digest_of(tmp_path / "a", once) != digest_of(tmp_path / "b", twice)


def test_the_digest_of_files_that_have_not_changed_never_does(tmp_path):
    files = {
        "config.yaml": "gates: {lint: {run: make lint, timeout: 1.5}}\nprotect: LICENSE\n",
        "modes/drafting.md": mode(tools={"safe": ["grep", "glob"]}, verify=["lint"]),
        "workflows/w.yaml": "steps:\n  drafting:\n  again: {mode: drafting, needs: drafting}\n",
    }
    assert digest_of(tmp_path, files)[:16] == "aa3fac8a04e5b4d2"


@pytest.mark.parametrize(
    "files",
    [
        {"modes/drafting.md": mode(tools={"safe": ["bash"]})},
        {"modes/drafting.md": mode(verify=["lint"])},
        {"workflows/w.yaml": workflow({"drafting": {}}, max_rework=9)},
        {"config.yaml": "commands: {rm: filesystem.read}"},
        {"config.yaml": "gates: {lint: {run: 'exit 0'}}"},
    ],
)
def test_the_digest_follows_every_rule(tmp_path, files):
    assert digest_of(tmp_path / "a", {}) != digest_of(tmp_path / "b", files)
