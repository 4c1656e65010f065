"""A config means what it says, or `check` names the slip."""

import pytest

from tests.support.definitions import mode, workflow
from tests.support.project import CONFIG, cli

FILES = {f"../{name}": "" for name in ("Makefile", "ci.sh", "scripts/ci.sh", "app/certs/a.crt")}
FALSE = ["false", "No", "OFF", "oFF", "none", "0", '""', '"false"', "'No'", '" off "', '"null"']


def found(folder, files):
    return [(p.rule, p.message) for p in folder.write(FILES | files).problems()]


@pytest.mark.parametrize("key", ["protect", "secrets"])
@pytest.mark.parametrize(
    ("value", "rule", "fix"),
    [
        (r"[scripts\ci.sh]", "bad-pattern", "'scripts/ci.sh'"),
        (r'["scripts\build.sh"]', "bad-pattern", "write /"),
        (r'["scripts\ci.sh"]', "syntax", "write /"),
        ("Makefile, ci.sh", "bad-pattern", "['Makefile', 'ci.sh']"),
        ("Makefile ci.sh", "bad-pattern", "['Makefile', 'ci.sh']"),
        ("\n  Makefile\n  later.sh", "bad-pattern", "'- '"),
        ("\n  - Makefile\n    later.sh", "bad-pattern", "'- '"),
        ("|\n  Makefile\n  later.sh", "bad-pattern", "'- '"),
        ("['!ci.sh']", "bad-pattern", "negated"),
        (r"['.*\.crt']", "bad-pattern", "glob"),
        ("[$HOME/notes]", "bad-pattern", "~"),
        ("[makefile]", "wrong-case", "'Makefile'"),
        ("[/Scripts/*.sh]", "wrong-case", "'scripts/ci.sh'"),
        ("[certs/]", "unmatched-pattern", "'**/certs/'"),
        ("none", "unmatched-pattern", "[]"),
        ("false", "invalid-value", "remove it"),
    ],
)
def test_g11_a_slip_in_a_list_of_paths_is_named_with_its_fix(folder, key, value, rule, fix):
    ((named, message),) = found(folder, {"config.yaml": f"{key}: {value}\n"})
    assert named == rule and fix in message


def test_patterns_that_match_are_not_remarked_on(folder, tmp_path):
    names = {"../a, b.txt": "", "../My Notes/a": "", "../node_modules/x/y.js": ""}
    listed = ["/scripts/ci.sh", "./scripts/", "*.{sh,crt}", "a, b.txt", "My Notes", str(tmp_path)]
    assert (
        found(folder, {**names, "config.yaml": f"protect: {[*listed, 'node_modules/x/*']}"}) == []
    )


@pytest.mark.parametrize(
    ("files", "rule", "fix"),
    [
        ({"config.yaml": "gates: {lint: {files: ['*.sh']}}"}, "unmatched-pattern", "'**/*.sh'"),
        ({"config.yaml": "gates: {lint: {files: []}}"}, "unmatched-pattern", "no files"),
        ({"config.yaml": "gates: {secrets: {exclude: ['']}}"}, "bad-pattern", "every file"),
        ({"config.yaml": "gates: {lint: {run: none}}"}, "quoted-false", "skip the gate"),
        (
            {"workflows/w.yaml": workflow({"code": {"gates": [{"name": "lint", "files": ["x"]}]}})},
            "unmatched-pattern",
            "matches nothing",
        ),
        (
            {"modes/drafting.md": mode(tools={"block": ["filesystem.write(/scripts/ci.sh)"]})},
            "unmatched-pattern",
            "write 'scripts/ci.sh'",
        ),
        (
            {"modes/drafting.md": mode(tools={"safe": ["filesystem.write(a/**, b/**)"]})},
            "bad-pattern",
            "its own entry",
        ),
        ({"modes/drafting.md": mode(shortcut="None")}, "quoted-false", "write false"),
        ({"Config.yaml": ""}, ("misnamed-file", "wrong-case"), "rename it to config.yaml"),
        ({"config.YML": ""}, "misnamed-file", "config.yaml"),
        ({"config.yaml.txt": ""}, "ignored-file", "config.yaml"),
        ({"workflow/w.yaml": ""}, "ignored-file", "workflows"),
        ({"Modes/drafting.md": mode()}, ("misnamed-file", "wrong-case"), "rename it to modes"),
        ({"../.ModeGate/config.yaml": ""}, ("misnamed-file", "wrong-case"), ".modegate"),
        ({"modes/Explore.md": mode(shortcut=False)}, "wrong-case", "lower case"),
    ],
)
def test_g11_slips_in_options_scopes_and_names_are_named(folder, files, rule, fix):
    assert any(named in rule and fix in message for named, message in found(folder, files))


@pytest.mark.parametrize("word", FALSE)
def test_g11_a_word_that_reads_as_false_never_skips_a_gate(folder, word):
    folder.write(
        {
            "config.yaml": f"gates: {{lint: {{skip: {word}}}}}\nsandbox: {word}",
            "workflows/a.yaml": f"steps: {{code: {{skip: {{lint: {word}}}, model: {word}}}}}",
            "workflows/b.yaml": f"steps: {{code: {{skip: {word}}}}}",
            "workflows/c.yaml": "steps: {code: {skip: {lint: null}}}",
        }
    )
    problems = folder.problems()
    about_skip = [p for p in problems if "'skip'" in p.message and "remove it" in p.message]
    assert [p.severity for p in about_skip] == ["error"] * 4
    assert not any("in quotes" in problem.message for problem in problems)


@pytest.mark.parametrize("pattern", ["/scripts/ci.sh", "./scripts/ci.sh", "/scripts/", "s*/"])
def test_g10_a_path_from_the_projects_root_is_protected_and_secret(project, tmp_path, pattern):
    outside = tmp_path / "outside.txt"
    listed = [pattern, str(outside)]
    config = f"{CONFIG}protect: {listed}\nsecrets: {listed}\n"
    project.write({"scripts/ci.sh": "", ".modegate/config.yaml": config})
    project.commit()
    project.reach("code")
    for path in ("scripts/ci.sh", str(outside)):
        write = project.agent.decide("write_file", {"file_path": path, "content": ""})
        assert write.rule == "protected-path"
        assert project.agent.decide("read_file", {"file_path": path}).verdict != "allow"
    project.edit({"calc.py": ""})


def test_g11_start_stops_for_a_slip_and_only_warns_of_a_file_that_is_not_there(project):
    project.write({".modegate/config.yaml": f"{CONFIG}protect: calc.py, README.md\n"})
    refused = cli("start", "feature")
    assert refused.code and "config.yaml:6:10: error" in refused.err
    project.write({".modegate/config.yaml": f"{CONFIG}protect: [ci.sh]\nsecrets: [prod.yaml]\n"})
    started = cli("start", "feature")
    assert started.code == 0
    assert "'ci.sh' matches nothing" in started.err and "prod.yaml" not in started.err
