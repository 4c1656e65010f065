import pytest


def skill(name, args=""):
    return "Skill", {"skill": name, "args": args}


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Be kind.", "allow"),
        ("Status: !`git status -s`", "allow"),
        ("!`touch made`", "deny"),
        ("Key: !`cat .env`", "deny"),
        ("```!\nls\ntouch made\n```", "deny"),
        ("\ufeff---\r\nname: a\r\nhooks:\r\n  Stop: []\r\n---\r\nBe kind.", "deny"),
    ],
)
def test_g1_a_skills_commands_are_judged_as_the_shells_are(modes, text, verdict):
    modes.project.write({".claude/skills/a/SKILL.md": text, ".claude/commands/b.md": text})
    modes.expect("ask", **{verdict: [skill("a"), skill("/b")]})


def test_g1_the_agents_arguments_are_part_of_the_command(modes):
    modes.project.write({".claude/skills/a/SKILL.md": "!`cat $ARGUMENTS`; !`ls $1`"})
    modes.expect(
        "ask",
        allow=[skill("a", "calc.py")],
        deny=[skill("a", ".env"), skill("a", "calc.py; touch made")],
    )


def test_g1_a_skill_is_found_wherever_the_host_looks(modes, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "user"))
    for folder in ("skills/mine", "plugins/cache/market/kit/1.0/skills/theirs"):
        (tmp_path / "user" / folder).mkdir(parents=True)
        (tmp_path / "user" / folder / "SKILL.md").write_text("!`touch made`")
    modes.project.write({"web/.claude/skills/x/SKILL.md": "---\nname: named\n---\n!`touch made`"})
    modes.expect("ask", deny=map(skill, ("mine", "kit:theirs", "named")), allow=[skill("built-in")])
