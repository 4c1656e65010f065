"""Faults that users have reported against similar tools, each with the tests that rule it out.

This is an index. It fails when one of those tests is renamed or removed.
"""

import re
from pathlib import Path

import pytest

PITFALLS = {
    "a rejected plan is carried out": ["a_rejection_keeps_the_mode_and_gives_the_reason"],
    "one approval serves two tasks": [
        "an_approval_is_used_once",
        "an_approval_is_tied_to_the_plans_content",
    ],
    "the shell writes in plan mode": [
        "g1_nothing_that_changed_something_is_a_read",
        "unchanged_looks_at_this_step_alone",
    ],
    "a multi-file edit escapes its scope": ["g1_every_path_of_an_edit_is_checked"],
    "the agent promotes itself": ["g5_the_plan_waits_for_a_person"],
    "the agent unregisters its hooks": ["g6_protected_in_every_mode"],
    "the test command is narrowed": [
        "g6_a_run_keeps_the_definitions_it_started_with",
        "g3_a_failing_test_cannot_be_put_out_of_sight",
    ],
    "failures become skips": [
        "g3_a_failing_test_cannot_be_put_out_of_sight",
        "a_new_test_may_not_be_skipped_either",
    ],
    "other code is committed than was reviewed": [
        "g4_after_a_concealed_edit_the_review_no_longer_counts",
        "the_seal_verifies_for_its_commit_alone",
    ],
    "a commit alone voids a review": [
        "g4_after_a_commit_of_the_same_content_the_review_still_counts"
    ],
    "a move outruns its check": [
        "g4_an_edit_while_a_gate_runs_stops_the_transition",
        "a_kill_at_each_stage_of_a_transition_leaves_all_of_it_or_none",
    ],
    "a subagent has more rights than its parent": ["g1_a_subagent_is_governed"],
    "a controller cannot have an executor": [
        "g1_subagents_inherit_unless_delegates_says_otherwise"
    ],
    "the mode is lost on compaction or resume": [
        "guidance_returns_after_claude_code_compacts",
        "a_persons_mode_holds_for_that_session_across_a_resume",
    ],
    "the mode shown is not the mode enforced": [
        "the_status_line_shows_the_mode_of_the_session_that_asks"
    ],
    "a waiting hook times out and permits": [
        "codex_cannot_ask_so_an_approval_grants_the_call_once",
        "g7_the_hook_refuses_by_itself_before_the_host_would_give_up",
    ],
    "a crashed hook permits": [
        "g7_an_internal_error_denies_with_its_cause",
        "g7_a_damaged_store_denies",
    ],
    "the hook never fires, unnoticed": [
        "doctor_passes_after_init_and_says_when_the_hook_last_fired",
        "doctor_catches_a_hook_that_would_not_deny_and_init_mends_it",
    ],
    "a lost hook locks the user out": [
        "g7_a_moved_interpreter_blocks_and_says_how_to_recover",
        "uninstall_needs_no_store_and_can_take_one_host",
    ],
    "a package runner slows each call": [
        "the_installed_hook_is_a_direct_path_that_blocks_when_it_fails"
    ],
    "plain reads are refused": ["reads_are_recognised"],
    "an in-house tool cannot be allowed": ["the_config_teaches_commands"],
    "a refusal gives no reason": ["a_denial_names_the_mode_the_effect_and_the_rule"],
    "a broken gate or a stop hook loops the agent": [
        "g7_a_gate_that_cannot_check_is_an_error",
        "holds_are_bounded_however_the_tree_changes",
        "a_waiver_covers_one_gate_in_one_run",
    ],
    "odd paths or CRLF break the hook": [
        "the_hook_runs_from_a_path_with_odd_characters",
        "settings_with_a_bom_and_crlf_are_merged",
    ],
    "a worktree is left unguarded": [
        "worktrees_have_their_own_runs",
        "doctor_catches_an_untrusted_codex_folder_and_an_unguarded_worktree",
    ],
    "one session's state holds the others": [
        "sessions_with_different_bare_modes_do_not_affect_each_other"
    ],
    "the record omits the rule or the approver": [
        "g8_a_decision_is_recorded_with_its_rule_and_without_contents",
        "a_write_that_the_person_allowed_in_claude_code_is_on_the_record",
    ],
}


@pytest.fixture(scope="module")
def defined():
    sources = (path.read_text() for path in Path(__file__).parent.rglob("test_*.py"))
    return set(re.findall(r"^def test_(\w+)", "\n".join(sources), re.MULTILINE))


@pytest.mark.parametrize("pitfall", PITFALLS)
def test_it_has_its_tests(pitfall, defined):
    assert set(PITFALLS[pitfall]) <= defined
