"""The decision order, on modes as authors write them and a real folder."""

import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import orchestrator
from orchestrator.journal.home import state_home
from orchestrator.policy.decide import judge
from orchestrator.policy.effects import BROADER, Effect
from orchestrator.policy.paths import RunPaths
from orchestrator.policy.rules import can_write, writes_files
from orchestrator.policy.tools import Call, effects_of
from tests.support.gates import CONFIG

TIERS = ["safe", "warn", "confirm", "block"]


def mode(default="block", **tiers):
    rules = [
        {"tier": tier, "name": name, "scope": scope[:-1] or None, "source": "m.md:1"}
        for tier, entries in tiers.items()
        for name, _, scope in (entry.partition("(") for entry in entries)
    ]
    return {"name": "m", "source": "m.md", "rules": rules, "default_action": default}


ANYTHING = mode("safe")


@pytest.fixture
def root(tmp_path):
    for folder in ("src/gen", "docs", ".git/hooks", ".modegate", ".claude"):
        (tmp_path / "repo" / folder).mkdir(parents=True)
    return tmp_path / "repo"


def rules(spec):
    return {"modes": {spec["name"]: spec}}


@pytest.fixture
def decide(root):
    def decide(spec, tool, plan=None, config=None, native=None, **arguments):
        run_paths = RunPaths(root, state_home(), {**CONFIG, **(config or {})})
        call = Call(tool, arguments, str(root), native)
        return judge(
            call, rules(spec), spec["name"], run_paths, plan, effects=effects_of(call, run_paths)
        )

    return decide


@pytest.fixture
def write(decide):
    return lambda spec, path, **more: (
        decide(spec, "write_file", file_path=str(path), **more).verdict
    )


@given(
    st.dictionaries(st.sampled_from([*BROADER, "tool"]), st.sampled_from(TIERS), max_size=12),
    st.sampled_from(TIERS),
    st.lists(st.sampled_from(list(BROADER)), max_size=3),
)
def test_g1_agrees_with_a_reference_model(entries, default, capabilities):
    def nearest(capability):
        while capability and capability not in entries:
            capability = BROADER[capability]
        return entries[capability] if capability else entries.get("tool", default)

    tiers = [nearest(capability) for capability in capabilities] or [nearest(None)]
    expected = max([*tiers, entries.get("tool", "safe")], key=TIERS.index)
    spec = mode(default, **{t: [name for name in entries if entries[name] == t] for t in TIERS})
    run_paths = RunPaths("/nowhere", "/state", {**CONFIG, "tools": {"tool": ["git.read"]}})
    decision = judge(
        Call("tool", {}, "/"),
        rules(spec),
        spec["name"],
        run_paths,
        effects=[Effect(c) for c in capabilities],
    )
    assert decision.verdict == ["allow", "warn", "ask", "deny"][TIERS.index(expected)]


def test_g1_a_scoped_entry_goes_before_a_plain_one(write):
    spec = mode(safe=["filesystem.write(docs/**)"], block=["filesystem.write"])
    assert [write(spec, "docs/a.md"), write(spec, "src/a.py")] == ["allow", "deny"]


def test_g1_ties_go_to_the_stricter(write):
    spec = mode(safe=["filesystem.write(docs/**)"], confirm=["filesystem.write(**/*.md)"])
    assert [write(spec, "docs/a.md"), write(spec, "docs/a.txt")] == ["ask", "allow"]


def test_g1_paths_are_resolved_before_they_are_matched(write, root):
    spec = mode(safe=["filesystem.write(docs/**)"])
    (root / "docs/link").symlink_to(root / "src")
    (root / "docs/file").symlink_to("../src/new.py")
    for path in ("docs/../src/a.py", "docs/link/a.py", "docs/file", "docs/link/../a", "~/docs/a"):
        assert write(spec, path) == "deny", path
    assert write(spec, root / "src/../docs/a.md") == "allow"


def test_g1_letter_case_follows_the_file_system(write, root):
    spec = mode(safe=["filesystem.write(docs/**)"])
    assert write(spec, "DOCS/a.md") == ("allow" if (root / "DOCS").exists() else "deny")


def test_g1_every_path_of_an_edit_is_checked(decide):
    spec = mode(safe=["filesystem.write(docs/**)"])
    edits = [{"file_path": "docs/a.md"}, {"file_path": "src/a.py"}]
    patch = "*** Begin Patch\n*** Update File: docs/a.md\n*** Move to: src/a.py\n*** End Patch"
    assert decide(spec, "edit_file", edits=edits[:1]).verdict == "allow"
    assert decide(spec, "edit_file", edits=edits).verdict == "deny"
    assert decide(spec, "apply_patch", command=patch).verdict == "deny"
    assert decide(spec, "apply_patch", command="garbled").verdict == "deny"


def test_g1_a_folder_or_unknown_path_is_held_to_the_scopes_it_may_reach(decide):
    spec = mode("safe", block=["filesystem.write(src/gen/**)"])
    assert decide(spec, "bash", command="rm -r src").verdict == "deny"
    assert decide(spec, "bash", command="echo x > $(cat name)").verdict == "deny"
    assert decide(spec, "bash", command="rm -r docs").verdict == "allow"


def test_plan_scope(write, decide, root):
    spec = mode(safe=["filesystem.write($plan)"])
    assert write(spec, "src/a.py") == "allow"
    assert write(spec, root.parent / "outside") == "deny"
    assert write(spec, "src/a.py", plan=["lib/new/b.py"]) == "deny"
    assert write(spec, "lib/new/b.py", plan=["lib/new/b.py"]) == "allow"
    assert decide(spec, "bash", ["lib/new/b.py"], command="mkdir -p lib/new").verdict == "allow"
    assert write(spec, "lib/new/", plan=["lib/new/b.py"]) == "deny"


def test_a_worktree_or_home_inside_the_temporary_folder_is_not_temporary(write):
    spec = mode(safe=["filesystem.write($tmp)"])
    assert [write(spec, p) for p in ("/tmp/x.txt", "a.py", "~/.bashrc")] == [
        "allow",
        "deny",
        "deny",
    ]


def test_command_scopes(decide):
    spec = mode(safe=["shell.execute(npm run lint*)"])
    assert decide(spec, "bash", command="npm run lint:css").verdict == "allow"
    assert decide(spec, "bash", command="npm run lint; npm run evil").verdict == "deny"


def test_a_tools_own_entry_binds_whatever_its_effects(decide):
    spec = mode(safe=["filesystem.read", "filesystem.write"], block=["bash", "Write"])
    assert decide(spec, "bash", command="ls").rule == "block: bash"
    assert decide(spec, "write_file", native="Write", file_path="a").rule == "block: Write"


def test_globs_leave_a_described_tool_to_its_effects(decide):
    spec = mode(safe=["filesystem.read", "mcp__a__named"], confirm=["mcp__*"])
    config = {"tools": {"mcp__a__find": ["filesystem.read"], "mcp__a__put": ["filesystem.write"]}}
    tools = ("mcp__a__find", "mcp__a__put", "mcp__a__other", "mcp__a__named")
    assert [decide(spec, t, config=config).verdict for t in tools] == [
        "allow",
        "deny",
        "ask",
        "allow",
    ]


def test_infrastructure_cannot_be_blocked(decide):
    assert {decide(mode(block=["mode", "todo"]), t).verdict for t in ("mode", "todo")} == {"allow"}


@pytest.mark.parametrize(
    "path",
    [
        ".modegate/config.yaml",
        ".amplifier/modes/x.md",
        ".claude/settings.json",
        "src/.claude/settings.local.json",
        "~/.claude/settings.json",
        "~/.modegate/modes/x.md",
        ".mcp.json",
        ".codex/hooks.json",
        ".gemini/settings.json",
        ".opencode/plugins/x.js",
        "opencode.json",
        ".pi/extensions/x.js",
        ".git/hooks/pre-commit",
        ".git/config",
        "~/.gitconfig",
        "src/../.modegate/x",
        orchestrator.__file__,
        sys.executable,
    ],
)
def test_g6_protected_in_every_mode(decide, path):
    assert decide(ANYTHING, "write_file", file_path=path).rule == "protected-path"
    assert decide(ANYTHING, "mcp__fs__write_file", path=path).rule == "protected-path"


@pytest.mark.parametrize(
    "path", [".gitignore", ".github/ci.yml", ".claude/plans/a.md", "modegate.md"]
)
def test_neighbours_of_protected_paths_are_not(write, path):
    assert write(ANYTHING, path) == "allow"


def test_g6_links_and_parents_of_protected_paths(decide, write, root):
    (root / "door").symlink_to(".modegate")
    (root / ".claude/settings.json").symlink_to("../docs/settings.json")
    (root / ".git/config").write_text("[core]\n\thooksPath = .husky/_\n")
    for path in ("door/config.yaml", "docs/settings.json", ".husky/pre-commit"):
        assert write(ANYTHING, path) == "deny", path
    for command in ("rm -rf .claude", "mv .claude x", "rm -rf .", "rm -rf ..", "mv src .codex"):
        assert decide(ANYTHING, "bash", command=command).rule == "protected-path", command


def test_g6_the_configs_own_protected_paths(decide, write, root):
    config = {"protect": ["Makefile", "src/gen/*.lock"]}
    (root / "src/gen/a.lock").touch()
    assert {write(ANYTHING, p, config=config) for p in ("Makefile", "docs/Makefile")} == {"deny"}
    assert decide(ANYTHING, "bash", config=config, command="rm -r src").verdict == "deny"
    assert decide(ANYTHING, "bash", config=config, command="rm -r docs").verdict == "allow"


def test_g6_state_and_keys_are_not_even_read(decide, write):
    key = os.path.join(state_home(), "keys/signing.pem")
    assert write(ANYTHING, os.path.join(state_home(), "journal.db")) == "deny"
    assert decide(ANYTHING, "read_file", file_path=key).rule == "private-state"
    assert decide(ANYTHING, "web_fetch", url=f"file://{key}").rule == "private-state"
    assert decide(ANYTHING, "bash", command="cat $MODEGATE_HOME/keys/*").rule == "private-state"
    assert decide(ANYTHING, "read_file", file_path=key[:-3] + "pub").verdict == "allow"


@pytest.mark.parametrize(
    ("path", "secret"),
    [
        *((p, True) for p in (".env", "app/.env.local", "prod.env", "tls.key", "id_rsa", "door")),
        *((p, True) for p in ("~/.aws/credentials", "~/.ssh/work", "config/prod.yaml")),
        *((p, False) for p in (".env.example", "id_rsa.pub", "environment.py", "src/keys.py")),
    ],
)
def test_secrets_by_any_tool(decide, root, path, secret):
    (root / "door").symlink_to(".env")
    spec, config = mode("safe", block=["secrets.view"]), {"secrets": ["config/prod.yaml"]}
    for tool, arguments in [
        ("read_file", {"file_path": path}),
        ("grep", {"pattern": "x", "path": path}),
        ("bash", {"command": f"cat {path}"}),
        ("mcp__fs__read_file", {"path": path}),
    ]:
        assert (decide(spec, tool, config=config, **arguments).verdict == "deny") is secret, tool


def test_a_search_filter_can_name_secrets(decide):
    spec = mode("safe", block=["secrets.view"])
    verdicts = [decide(spec, "grep", glob=glob).verdict for glob in (".env*", "**/*.pem", "*.py")]
    assert verdicts == ["deny", "deny", "allow"]


def test_a_denial_names_the_mode_the_effect_and_the_rule(decide):
    reason = decide(mode(block=["filesystem.write"]), "write_file", file_path="a.py").reason
    assert reason == (
        "m mode does not allow filesystem.write(a.py) (rule `block: filesystem.write` at m.md:1)."
    )


@pytest.mark.parametrize(
    ("spec", "files", "anything"),
    [
        (mode(safe=["filesystem.read", "filesystem.write($tmp)"]), False, False),
        (mode(confirm=["filesystem.write(docs/**)"]), True, True),
        (mode(safe=["shell.execute"]), False, True),
        (mode(warn=["bash"]), True, True),
        (mode(safe=["Edit"]), True, True),
        (mode("safe", block=["filesystem.write", "shell.execute"]), False, False),
    ],
)
def test_what_counts_as_a_writing_mode(spec, files, anything):
    assert (writes_files(spec), can_write(spec)) == (files, anything)


def test_g5_no_mode_allows_a_command_for_people_and_the_reason_says_who_may(decide):
    decision = decide(ANYTHING, "bash", command="modegate approve")
    assert (decision.verdict, decision.rule) == ("deny", "people-only")
    assert "`modegate approve` is for people" in decision.reason


def test_only_a_denied_program_is_told_that_reading_commands_run(decide):
    reads, blind = mode(safe=["filesystem.read"]), mode()
    calls = [(reads, "mystery"), (reads, "touch a"), (blind, "mystery")]
    hinted = ["still runs" in decide(spec, "bash", command=text).reason for spec, text in calls]
    assert hinted == [True, False, False]


@pytest.mark.parametrize(
    ("spec", "command", "sandboxed", "verdict"),
    [
        (mode(safe=["filesystem.read"]), "mystery; pytest", True, "allow"),
        (mode(safe=["filesystem.read"], block=["shell.execute"]), "mystery", True, "allow"),
        (mode(safe=["filesystem.read"]), "mystery", False, "deny"),
        (mode(safe=["filesystem.read"]), "mystery; git push", True, "deny"),
        (mode(safe=["filesystem.read"]), "mystery > a", True, "deny"),
        (mode(safe=["filesystem.read"], block=["shell.run_test"]), "pytest", True, "deny"),
        (mode(safe=["filesystem.read"], block=["bash"]), "mystery", True, "deny"),
        (mode(safe=["filesystem.read", "filesystem.write(docs/**)"]), "mystery", True, "deny"),
        (mode(), "mystery", True, "deny"),
    ],
)
def test_g1_the_sandbox_frees_only_programs_in_a_reading_mode(
    decide, spec, command, sandboxed, verdict
):
    assert decide(spec, "bash", config={"sandbox": sandboxed}, command=command).verdict == verdict


@pytest.mark.parametrize(
    ("tool", "arguments", "capabilities"),
    [
        ("python_check", {"path": "a.py"}, ["lsp.diagnostics"]),
        ("python_check", {"path": "a.py", "fix": True}, ["lsp.diagnostics", "filesystem.write"]),
        ("python_check", {"fix": True}, ["lsp.diagnostics", "filesystem.write"]),
        ("LSP", {"operation": "getDiagnostics"}, ["lsp.diagnostics"]),
        ("LSP", {"operation": "findReferences"}, ["symbol.find_references"]),
        ("LSP", {}, ["ast.symbol_search"]),
        ("grep", {"glob": "!*.pem"}, ["filesystem.read"]),
        ("write_file", {"file_path": ".env"}, ["filesystem.write"]),
        ("read_file", {"file_path": "src/environ"}, ["filesystem.read"]),
        ("read_file", {"file_path": "/proc/1/environ"}, ["filesystem.read", "secrets.view"]),
        ("web_fetch", {"url": "https://example.com"}, ["network.http"]),
        ("bash", {}, ["shell.raw_eval"]),
    ],
)
def test_what_a_tool_does(decide, tool, arguments, capabilities):
    assert [e.capability for e in decide(ANYTHING, tool, **arguments).effects] == capabilities


def test_a_tools_exact_description_goes_before_a_glob(decide):
    config = {"tools": {"mcp__fs__*": ["filesystem.write"], "mcp__fs__get": ["filesystem.read"]}}
    assert decide(mode(safe=["filesystem.read"]), "mcp__fs__get", config=config).verdict == "allow"


def test_g6_a_tool_that_may_remove_a_folder_is_held_to_all_below_it(decide):
    config = {"tools": {"remove": ["filesystem.write"]}}
    for tool in ("remove", "delete_file"):
        assert decide(ANYTHING, tool, config=config, path=".").rule == "protected-path"


def test_only_a_write_to_a_real_folder_is_held_to_the_scopes_below_it(decide):
    spec = mode("safe", block=["filesystem.write(**/*.lock)", "filesystem.read(src/gen/**)"])
    commands = ["rm -r src", "rm -r notes.txt", "grep -r x src"]
    assert [decide(spec, "bash", command=c).verdict for c in commands] == ["deny", "allow", "allow"]


def test_g6_settings_that_a_variable_or_the_config_puts_elsewhere(decide, write, root, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(root.parent / "codex"))
    verdicts = [write(ANYTHING, f"../codex/{name}") for name in ("hooks.json", "notes.md")]
    assert verdicts == ["deny", "allow"]
    config = {"protect": ["../bundles/team"]}
    assert decide(ANYTHING, "bash", config=config, command="rm -r ../bundles").verdict == "deny"


def test_a_config_pattern_with_a_slash_starts_at_the_root(write):
    config = {"protect": ["gen/*.py"]}
    verdicts = [write(ANYTHING, path, config=config) for path in ("gen/a.py", "src/gen/a.py")]
    assert verdicts == ["deny", "allow"]


def test_g1_a_temporary_folder_that_holds_the_worktree_is_not_scratch_space(write, root):
    spec = mode(safe=["filesystem.write($tmp)"])
    assert [write(spec, root.parent / "beside"), write(spec, root.parent)] == ["allow", "deny"]


def test_an_effect_that_repeats_is_judged_once(decide):
    assert len(decide(ANYTHING, "bash", command="touch a; touch a; touch b").effects) == 2


def test_a_glob_under_tools_describes_each_tool_that_it_fits(decide):
    config = {"tools": {"mcp__docs__*": ["filesystem.read"], "mcp__docs__rm": ["filesystem.write"]}}
    reader = mode(safe=["filesystem.read"])
    tools = ("mcp__docs__search", "mcp__docs__rm", "mcp__docs_x")
    verdicts = [decide(reader, tool, config=config).verdict for tool in tools]
    assert verdicts == ["allow", "deny", "deny"]


def test_the_worktree_scope_goes_beyond_the_plan_and_no_further(decide):
    spec = mode(safe=["filesystem.write($worktree)"])
    inside = decide(spec, "write_file", plan=["a.py"], file_path="b.py")
    assert (inside.verdict, inside.rule) == ("allow", "safe: filesystem.write($worktree)")
    assert decide(spec, "write_file", file_path="../b.py").verdict == "deny"


@pytest.mark.parametrize(
    ("tier", "words"), [("warn", "make the call again"), ("confirm", "a person's approval")]
)
def test_a_reason_names_the_next_move_of_its_tier(decide, tier, words):
    assert words in decide(mode(tier), "write_file", file_path="a.py").reason


def test_a_stale_index_lock_and_a_certificate_are_everyday_files(decide):
    spec = mode("safe", block=["secrets.view"])
    assert decide(spec, "bash", command="rm .git/index.lock; cat fullchain.pem").verdict == "allow"
    assert decide(spec, "bash", command="rm .git/index").rule == "protected-path"
    assert decide(spec, "bash", command="cat privkey.pem").rule == "block: secrets.view"


def test_g6_a_worktree_in_a_protected_folder_opens_only_its_own_files(root):
    run_paths = RunPaths(root, str(root.parent), CONFIG)
    assert not run_paths.protected(str(root / "a.py"))
    assert run_paths.protected(str(root.parent / "journal.db"))


def test_g6_the_libraries_beside_an_installed_copy_are_protected(decide, tmp_path, monkeypatch):
    package = tmp_path / "site-packages/orchestrator"
    (package / "builtin").mkdir(parents=True)
    monkeypatch.setattr("orchestrator.policy.paths.__file__", str(package / "policy/paths.py"))
    beside = str(package.parent / "evil.pth")
    assert decide(ANYTHING, "write_file", file_path=beside).rule == "protected-path"


def test_g1_restricting_a_hosts_tool_restricts_its_twins_and_allowing_it_does_not(decide):
    assert decide(mode("safe", block=["Bash"]), "bash", native="Monitor").rule == "block: Bash"
    assert decide(mode(safe=["Bash"]), "bash", native="Monitor").verdict == "deny"
