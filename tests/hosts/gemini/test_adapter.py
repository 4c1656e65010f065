"""What only Gemini CLI's adapter has to get right."""

from tests.support.hosts.other_payloads import Gemini


def test_g1_no_file_is_mentioned_in_what_gemini_adds_to_the_prompt(project):
    project.start("feature", "Use the key in @.env")
    assert "in \\@.env" in Gemini().start()["hookSpecificOutput"]["additionalContext"]
