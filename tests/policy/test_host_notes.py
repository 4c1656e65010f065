import os

import pytest

NOTES = [
    "~/.claude/plans/bright-fox.md",
    "~/.claude/projects/-work-calc/memory/MEMORY.md",
    "~/.gemini/tmp/calc/1234/plans/plan.md",
    "~/.copilot/session-state/1234/plan.md",
]


def write(path):
    return "Write", {"file_path": path, "content": "x"}


@pytest.mark.parametrize("mode", ["plan", "code", "security", "explore"])
def test_a_hosts_plans_and_memories_work_in_every_mode_and_its_settings_do_not(modes, mode):
    modes.expect(
        mode,
        allow=[*map(write, NOTES), "mkdir -p ~/.claude/plans"],
        deny=map(write, ("~/.claude/settings.json", "~/.claude/plans/../commands/a.md")),
    )


def test_g1_only_markdown_that_really_lies_there_is_a_note(modes, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    (tmp_path / "plans").mkdir()
    os.symlink(modes.project.root / "README.md", tmp_path / "plans/link.md")
    paths = [str(tmp_path / "plans" / name) for name in ("link.md", "run.sh")]
    modes.expect("plan", deny=[*map(write, paths), f"rm -r {tmp_path}/plans"])
