"""What only Codex's adapter has to get right."""

WARNS = {"tools": {"warn": ["shell.execute"]}}


def patch(*headers):
    return {"command": "\n".join(["*** Begin Patch", *headers, "*** End Patch"])}


def test_g1_every_path_of_a_patch_is_judged_from_the_calls_folder(project, codex):
    project.reach("code")
    assert codex.verdict("apply_patch", patch("*** Update File: calc.py")) is None
    moved = patch("*** Update File: calc.py", "*** Move to: .codex/hooks.json")
    assert "protected-path" in codex.call("apply_patch", moved)["permissionDecisionReason"]
    assert codex.verdict("apply_patch", patch("*** Add File: calc.py"), cwd=f"{project.root}/sub")


def test_codex_cannot_ask_so_an_approval_grants_the_call_once(project, codex):
    project.reach("code")
    extra = patch("*** Add File: extra.py", "+x = 1")
    assert "modegate approve" in codex.call("apply_patch", extra)["permissionDecisionReason"]
    assert "extra.py" in codex.type("modegate approve")["systemMessage"]
    assert [codex.verdict("apply_patch", extra) for _ in range(2)] == [None, "deny"]


def test_a_warning_holds_in_codex_with_no_transcript_until_the_next_prompt(project, codex):
    project.define(modes={"wary": WARNS})
    project.set_mode("wary")
    assert [codex.shell("make"), codex.shell("make")] == ["deny", "deny"]
    assert codex.shell("make", turn_id="turn-2") is None
