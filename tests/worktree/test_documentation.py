"""Which changes count as only documentation."""

import pytest

from orchestrator.worktree.documentation import is_documentation
from orchestrator.worktree.tree import Worktree
from tests.support.gates import git

FILES = {
    "README.md": "# Calc\n",
    "calc.py": "x = 1\n",
    "CLAUDE.md": "See README.md, or mail a@docs. Follow @docs/style.md.\r\n",
    "docs/style.md": "Also @my\\ terms.md\n",
    "docs/my terms.md": "",
    "docs/linked.md": "",
    "docs/pdf/SKILL.md": "",
    "opencode.json": '{"instructions": ["CONTRIBUTING.md", "docs/rules/*.md"]}',
}


@pytest.fixture
def judged(tmp_path):
    root = tmp_path / "a project"

    def write(path, text="More.\n"):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)

    for path, text in FILES.items():
        write(path, text)
    (root / "AGENTS.md").symlink_to("docs/linked.md")
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start")
    worktree = Worktree(root, tmp_path / "scratch")

    def judge(*edits):
        before = worktree.fingerprint()
        for edit in edits:
            edit(root) if callable(edit) else write(edit)
        return is_documentation(worktree, before, worktree.fingerprint())

    return judge


def test_prose_under_a_known_name_or_folder_is_documentation(judged):
    prose = ["README.md", "README.de.md", "CHANGELOG", "lib/README.txt", "docs/é a.rst"]
    assert judged(*prose, "Docs/shot.PNG")
    assert judged(lambda root: (root / "docs/é a.rst").unlink())


@pytest.mark.parametrize(
    "paths",
    [
        "calc.py docs/conf.py docs/page.mdx docs/a.svg src/page.md history install.sh readme.py",
        "requirements.txt docs/requirements.txt CMakeLists.txt docs/CMakeLists.txt docs/Makefile",
        "requirements/install.txt install.txt src/usage.md bin/news",
        "docs/CLAUDE.md docs/agents.md GEMINI.md docs/a.prompt.md NEW-AGENT.md prompts/README.md",
        ".github/copilot-instructions.md .cursor/rules/README.md tests/docs/expected.md",
        "docs/style.md docs/linked.md docs/pdf/forms.md CONTRIBUTING.md docs/rules/new.md",
    ],
    ids=["code", "builds", "data", "agents", "hidden", "loaded"],
)
def test_what_steers_an_agent_or_a_build_is_not(judged, paths):
    assert [path for path in paths.split() if judged(path)] == []


def test_an_import_is_followed_through_other_files(judged):
    assert not judged("docs/my terms.md")


def test_one_other_file_is_enough_and_so_is_none(judged):
    assert not judged()
    assert not judged("README.md", "calc.py")


def test_a_move_a_link_or_a_program_is_not_documentation(judged):
    assert not judged(lambda root: (root / "calc.py").rename(root / "docs/calc.md"))
    assert not judged(lambda root: (root / "docs/key.md").symlink_to("../.env"))
    assert not judged(lambda root: (root / "README.md").chmod(0o755))
