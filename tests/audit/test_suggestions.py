import json

import yaml

from orchestrator.cli.audit.suggest import suggest

CALLS = [
    *(("bash", {"command": f"npm install p{n} 2>&1 | tail"}) for n in range(3)),
    *[("mcp__docs__search", {"q": "a"})] * 2,
    ("web_fetch", {"url": "https://docs.example.com/a"}),
]
TOO_WIDE = [("bash", {"command": c}) for c in ("curl example.com", "gh api -f a=b x", 'eval "$x"')]


def verdicts(project, calls):
    project.set_mode("code")
    return {project.agent.decide(*call).verdict for call in calls}


def test_the_printed_lines_remove_the_prompts_that_they_count(project, capsys):
    config = project.root / ".modegate/config.yaml"
    before = config.read_text()
    assert verdicts(project, CALLS + TOO_WIDE) == {"ask"}
    suggest(as_json=True)
    result = json.loads(capsys.readouterr().out)
    assert [each["prompts"] for each in result["suggestions"]] == [3, 2, 1]
    assert (result["removed"], result["prompts"], config.read_text()) == (6, 9, before)

    suggest()
    printed = capsys.readouterr().out
    assert "Newly allows `npm install` with any arguments" in printed
    _, commands, tools, mode, _ = printed.split("\n\n")
    settings = yaml.safe_load(before) | yaml.safe_load(f"{commands}\n{tools}")
    mode = mode.partition("\n")[2] + "\n"
    project.write({".modegate/config.yaml": json.dumps(settings), ".modegate/modes/code.md": mode})
    assert verdicts(project, CALLS) == {"allow"}
    assert verdicts(project, TOO_WIDE) == {"ask"}


def test_with_no_prompts_there_is_nothing_to_suggest(project, capsys):
    suggest()
    assert "nothing to suggest" in capsys.readouterr().out
