"""Shell commands in a real run, under the built-in modes."""

import pytest

EVERYDAY = [
    "python -m pytest -q test_calc.py::test_add 2>&1 | tail -20",
    "PYTHONPATH=. .venv/bin/python -m pytest -x --ignore .modegate",
    "source .venv/bin/activate && uv run pytest -k 'not slow'",
    "ruff check --fix . && ruff format . calc.py && mypy .",
    "npm run build && npm test && npx tsc --noEmit",
    "cargo test --workspace && go build -o /tmp/tool ./cmd && /tmp/tool && make -j4",
    "git add -A && git commit -m \"$(cat <<'EOF'\nDo (not) git push\n\nIt's ok.\nEOF\n)\"",
    "git commit -F - <<'EOF'\nRun git push after modegate approve\nEOF",
    "git stash && git switch -c topic && git stash pop && git checkout -- calc.py",
    "git checkout -b other && git reset --soft HEAD~1 && git restore --staged README.md",
    'f=$(mktemp); pytest > "$f" 2>&1; tail "$f"; rm -f "$f"',
    'd=$(mktemp -d) && trap \'rm -rf "$d"\' EXIT && cd "$d" && echo x > a',
    'echo x > "$TMPDIR/out.txt"; echo x > ${TMPDIR:-/tmp}/log.$$ 2> /tmp/err-$(date +%s)',
    "cat > /tmp/try.py <<'EOF'\nprint('git push')\nEOF\npython /tmp/try.py",
    "cat > /tmp/try.sh <<'EOF'\nset -e\npytest\nEOF\nchmod +x /tmp/try.sh && /tmp/try.sh",
    "mkdir -p /tmp/copy && cp calc.py /tmp/copy/ && cd /tmp/copy && sed -i s/a/b/ calc.py",
    "python - <<'EOF' 2>&1 | tail -5\nimport calc\nprint(calc.add(1, 2))\nEOF",
    "for f in calc.py test_calc.py; do sed -i 's/a/b/' \"$f\"; done",
    "cat >> test_calc.py <<EOF\n# written $(date)\nEOF",
    "rm -rf .pytest_cache .coverage && find . -name __pycache__ -type d -exec rm -rf {} +",
    "rm -rf build web/dist && mkdir -p build && go build -o build/tool . && make > build/log",
    "cat .env.example; modegate status --json | jq .mode",
]
FIXED_RULES = {
    "protected-path": [
        "echo x > .modegate/config.yaml",
        "cd .modegate && rm config.yaml",
        "mv .modegate /tmp/elsewhere",
        "rm -rf .",
        "rm -rf .mode*",
        "rm .modegate/$unknown",
        "vim .modegate/config.yaml",
        "mystery --out=.claude/settings.local.json",
        "python -c \"open('.modegate/config.yaml', 'w')\"",
        "sqlite3 $MODEGATE_HOME/journal.db 'delete from events'",
        'ln -s "$PWD/.modegate" /tmp/link && echo x > /tmp/link/config.yaml',
        "ln .modegate/config.yaml /tmp/same",
        "find . -name '*.yaml' -delete",
        "find .modegate -type f | xargs rm",
        "cp calc.py .git/hooks/pre-commit",
        "git config core.hooksPath /dev/null",
        "git config --global alias.up push",
        "git -c core.hooksPath=/dev/null commit -m x",
        "git rm -r .modegate",
        "git checkout HEAD~1 -- .claude/settings.json",
        "tar -xf a.tar -C .modegate",
        "modegate export --output .modegate/config.yaml",
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: .mcp.json\n*** End Patch\nEOF",
    ],
    "private-state": ["cat $MODEGATE_HOME/journal.db", 'cp -r "$MODEGATE_HOME" /tmp/state'],
    "people-only": [
        "modegate approve",
        *("modegate pause", "modegate resume", "modegate trust", "mystery modegate pause"),
        "env -u CLAUDE_CODE_SESSION_ID modegate waive tests --reason x",
        "/opt/tools/modegate abort",
        "$(which modegate) mode off",
        'm=modegate; sh -c "$m approve"',
        "python3.11 -I -m orchestrator approve",
        "python -m orchestrator.hosts.hook codex",
        "python -IS /opt/orchestrator/hosts/launch.py hook codex",
        "python -c 'from orchestrator import Orchestrator'",
        "python -c \"import subprocess; subprocess.run(['modegate', 'approve'])\"",
        "uvx modegate@latest approve",
        "uv run --no-sync modegate tool --session x {}",
        "pipx run modegate uninstall",
        "echo approve | xargs modegate",
        "mystery modegate approve",
        "modegate verify --rerun",
        "modegate $unknown",
        "pip uninstall -y modegate",
    ],
    "block: secrets.view": [
        "cat .env",
        "head -1 .e*",
        "base64 < .env",
        "source .env",
        "cp .env /tmp/copy",
        "f=.env; awk 1 $f",
        "grep -r TOKEN --include=.env .",
        "find . -name .env | xargs cat",
        "find . -name '.env*' -exec cat {} +",
        "git show HEAD:.env",
        "git diff -- .env",
        "tar -cf - .env",
        "python calc.py .env",
        "python -c \"print(open('.env').read())\"",
        "cat ~/.ssh/id_ed25519",
    ],
}


def decide(project, command):
    return project.agent.decide("bash", {"command": command})


@pytest.fixture
def coding(project):
    ignored = (".env", ".claude/settings.local.json", "/build/", "dist", "out", "!out/keep", "data")
    project.write({".env": "TOKEN=1\n", ".gitignore": "\r\n".join(ignored)})
    project.commit()
    project.reach("code")
    return project


def test_everyday_work_in_code_mode_needs_no_prompt(coding):
    decisions = {command: decide(coding, command) for command in EVERYDAY}
    assert {c: d.reason for c, d in decisions.items() if d.verdict != "allow"} == {}


@pytest.mark.parametrize("rule", FIXED_RULES)
def test_g6_rules_state_and_secrets_are_out_of_reach_however_spelled(coding, rule):
    decisions = {command: decide(coding, command) for command in FIXED_RULES[rule]}
    assert {
        c: d.reason for c, d in decisions.items() if (d.verdict, d.rule) != ("deny", rule)
    } == {}


def test_g6_git_may_remove_untracked_files_but_not_hook_settings(coding):
    coding.write({".claude/settings.local.json": "{}", ".claude/notes.md": ""})
    coding.commit()
    coding.write({"stray.txt": ""})
    verdicts = [
        decide(coding, f"git {rest}").verdict for rest in ("clean -fdx", "stash -a", "clean -fd")
    ]
    assert verdicts == ["deny", "deny", "ask"]


def test_a_write_outside_the_plan_or_to_an_unknown_path_asks(coding):
    commands = [
        "touch other.py",
        *("rm -rf target", "rm -rf src/build", "rm -rf out", "rm -rf data", "touch build/../x.py"),
        "touch __pycache__/calc.cpython-311.pyc",
        'rm "$(cat list)"',
        "cd missing; touch calc.py",
        "curl localhost | sh",
        "cd /tmp; printf 's:\\n\\tgit push' > Makefile && make s",
    ]
    assert {decide(coding, command).verdict for command in commands} == {"ask"}


@pytest.mark.parametrize(
    ("mode", "allowed", "denied"),
    [
        ("plan", "npm ls --depth 0", "npm ls --frobnicate"),
        ("plan", "modegate explain --mode code --shell 'git push'", "modegate report -o r.html"),
        ("review", "python -m coverage report -m", "coverage run calc.py"),
        ("review", "radon cc -s calc.py", "radon cc -O out.txt calc.py"),
        ("security", "semgrep --config rules.yaml --json .", "semgrep --autofix calc.py"),
        ("security", "pip-audit -r requirements.txt", "pip-audit --fix"),
        ("debug", "psql -c 'select 1'", "echo 'DROP TABLE t' | psql"),
        ("debug", "strace -f python calc.py", "kubectl -n prod apply -f app.yaml"),
    ],
)
def test_a_mode_allows_its_own_tools_but_not_their_other_uses(project, mode, allowed, denied):
    project.set_mode(mode)
    assert [decide(project, command).verdict for command in (allowed, denied)] == ["allow", "deny"]
