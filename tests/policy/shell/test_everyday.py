"""Commands that look worse than they are, and ones that look better."""

import json


def test_versions_help_and_lists_are_reads(modes):
    modes.expect(
        "ask",
        allow=[
            *(".venv/bin/python --version", "node_modules/.bin/tsc --version", "uv tree"),
            *("gh pr merge --help", "docker compose --help", "go help test"),
            *("docker ps -a", "rtk git log -3", "rtk read calc.py", "rtk grep -n add ."),
            "cd . && f=calc.py && ls; sed -n 1p $f",
        ],
        deny=[
            *("./tool.sh --help", "mystery --help", "rm calc.py --help", "pnpm test --help"),
            *("cargo xtask --help", "cargo help xtask", "mise deploy --help"),
            *("docker run image --help", "uv run tool --help", "go run . --help"),
            *(".venv/bin/mystery --version", "rtk grep a . --pre=./tool.sh", "rtk test 'touch a'"),
        ],
    )


def test_a_secret_files_name_is_no_secret_but_its_content_is(modes):
    modes.project.write({".env": "A=1"})
    modes.expect(
        "plan",
        allow=["git log -- .env", "git log --all --stat -- .env", "git diff --name-only -- .env"],
        deny=[
            *("git log -p -- .env", "git log -L1,2:.env", "git show --stat HEAD:.env"),
            *("git diff --stat -p -- .env", "git log -SA=1 -- .env", "git show -- .env"),
            "gh api repos/acme/calc/contents/.env",
        ],
    )
    modes.expect(
        "code",
        allow=["uv run --env-file .env pytest", "node --env-file=.env app.js"],
        deny=["uv run --env-file .env printenv", "dotenv -f .env run env", "rtk cat .env"],
    )


def test_g1_secret_files_of_each_ecosystem_and_their_backups(modes):
    secret = """.dev.vars terraform.tfstate terraform.tfstate.backup prod.tfvars .env~ .env.bak
        '#.env#' .env.swp .id_rsa.swp id_rsa.old server.key.1 .netrc.orig secrets.yml
        AuthKey_1.p8 ~/.m2/settings.xml ~/.npmrc.bak ~/.aws/credentials.bak"""
    plain = ".env.example .dev.vars.example terraform.tfvars.example calc.py.bak secrets.py .npmrc"
    plain += " .github/workflows/secrets.yml"
    modes.expect(
        "plan",
        deny=[f"cat {name}" for name in secret.split()],
        allow=[f"cat {name}" for name in plain.split()],
    )


def test_g1_pushing_and_publishing_through_other_programs(modes):
    scripts = {"ship": "npm run out", "out": "gh-pages -d dist", "loop": "npm run loop", "x": "tsc"}
    modes.project.write({"package.json": json.dumps({"scripts": scripts})})
    modes.expect(
        "code",
        deny=[
            *("glab mr create --push", "mkdocs gh-deploy", "uv run python -m mkdocs gh-deploy"),
            *("npx gh-pages -d dist", "pnpm gh-pages -d dist", "npm run ship", "yarn ship"),
            *("rtk gh pr merge 1", "mystery -x gh pr merge 1", "mise exec -- npm publish"),
            *("gh api -X PUT repos/a/b/pulls/1/merge", "gh pr update-branch", "gt stack submit"),
            *("mystery --user w gh pr merge 1", "cross-env A=1 gh-pages -d dist"),
            *("docker buildx build --push .", "wrangler pages deploy dist", "npx semantic-release"),
            *("wrangler deploy --dry-run=false", "wrangler deploy --dry-run --no-dry-run"),
            *("npm publish --dry-run false", "kubectl apply --dry-run=none -f a.yaml"),
            "python setup.py sdist upload",
        ],
        allow=[
            *("wrangler deploy --dry-run", "npm publish --dry-run", "cargo publish --dry-run"),
            *("python a.py --backend np", "npm uninstall gh-pages", "make " * 12),
            *("mkdocs build", "npm run loop", "npm run x", "go install ./cmd/a", "docker build ."),
            "go build -o /tmp/git-sync . && /tmp/git-sync sync",
        ],
    )


def test_g6_scratch_copies_and_others_scripts_are_not_the_rules(modes, tmp_path):
    linked, scratch = tmp_path / "linked", tmp_path / "scratch"
    modes.git("worktree", "add", "-q", linked)
    modes.git("init", "-q", scratch)
    modes.project.write({".claude/skills/a/run.py": "", ".modegate/config.yaml": "version: 1"})
    modes.expect(
        "code",
        allow=[
            *("cp -r . /tmp/copy", f"git -C {scratch} config user.name a", "mkdir -p .github"),
            "mkdir /tmp/new && cd /tmp/new && git init && git config user.name a",
            *("node ~/.claude/plugins/a/run.mjs", "bash ~/.claude/plugins/a/run.sh"),
            *("python .claude/skills/a/run.py", f"rm -rf {scratch}/.claude"),
            *('python -c "from app.orchestrator import run"', "python a.py orchestrator run"),
            'python -c "import os; from app.orchestrator import run; os.system(run())"',
        ],
        deny=[
            *(f"git -C {linked} config user.name a", f"touch {linked}/.claude/settings.json"),
            f"touch {modes.project.root.parent}/.claude/settings.json",
            *("touch .claude/skills/a/SKILL.md", "touch .agents/skills/b", "rm -r .github"),
            *("node -e a .claude/settings.json", "python a.py .claude/settings.json"),
        ],
    )


def test_a_persons_uncommitted_work_is_not_thrown_away_unasked(project):
    project.write({"calc.py": "# the person's edit\n", "notes.txt": "the person's\n"})
    project.set_mode("code")
    commands = [
        *("git reset --hard", "git reset --ha HEAD", "git stash && git stash drop"),
        *("git checkout -f", "git switch --discard-changes -c a", "git restore calc.py"),
        *("git checkout -- calc.py", "git rm -f calc.py", "git clean -f notes.txt"),
        *("git checkout .", "yes | git checkout -p", "git checkout -p HEAD", "git restore -p"),
        *("git checkout-index -af", "git mv -f a.py calc.py", "git mv -f sub/calc.py ."),
        *("git reflog expire --expire=now --all", "pip install a && git restore calc.py"),
    ]
    decisions = {c: project.agent.decide("bash", {"command": c}) for c in commands}
    assert {c for c, d in decisions.items() if d.verdict != "ask"} == set()
    assert {c for c, d in decisions.items() if "uncommitted work" not in d.reason} == set()


def test_gentle_forms_of_those_commands_lose_nothing(modes):
    modes.project.write({"calc.py": "# the person's edit\n"})
    modes.expect(
        "code",
        allow=[
            *("git mv calc.py sum.py", "git mv -f calc.py sum.py", "git restore --staged calc.py"),
            *("git reset --merge", "git reset -p", "git checkout -b a", "git stash -p"),
            *("git submodule deinit -f .", "git reflog expire main", "git worktree prune"),
        ],
    )
    modes.git("add", "calc.py")
    modes.expect("code", ask=["git reset --merge"])


def test_edits_in_another_worktree_or_a_submodule_are_not_thrown_away_unasked(modes, tmp_path):
    root, scratch = modes.project.root, tmp_path / "scratch"
    modes.git("clone", "-q", root, "lib")
    modes.git("add", "lib")
    modes.git("commit", "-qm", "Add lib")
    modes.git("worktree", "add", "-q", "trees/other")
    modes.git("worktree", "add", "-q", scratch)
    forced = ["git worktree remove -f trees/other", "git worktree remove --force other"]
    forced += ["git submodule deinit -f lib", "git submodule deinit --force --all"]
    modes.expect("code", allow=forced)
    for folder in (root / "trees/other", root / "lib", scratch):
        (folder / "notes.txt").write_text("the person's\n")
    for command in [*forced, "git submodule update --force"]:
        assert "uncommitted work" in modes.decide("code", command).reason, command
    modes.expect("code", allow=["git worktree remove other", "git submodule deinit lib"])


def test_g1_programs_that_print_a_credential(modes):
    modes.project.write({".env": "A=1"})
    modes.expect(
        "code",
        deny=[
            *("git mv .env a", "sops -d a.yaml", "sops decrypt a.yaml", "ansible-vault view a"),
            *("gpg -a --export-secret-keys", "kubectl config view --raw", "heroku auth:token"),
            *("gcloud auth print-access-token", "gcloud secrets versions access 1 --secret=a"),
            *("gcloud auth application-default print-access-token", "aws ecr get-login-password"),
            *("aws --profile a configure get aws_secret_access_key", "az account get-access-token"),
            *("aws ssm get-parameter --name a --with-decryption", "az keyvault secret show -n a"),
        ],
        ask=[
            *("gcloud auth list", "gcloud secrets versions list a", "aws configure get region"),
            *("aws ecr describe-images", "aws ssm get-parameter --name a", "az account show"),
            *("az keyvault secret list", "kubectl config view", "kubectl config use-context a"),
        ],
        allow=["sops -e a.yaml", "ansible-vault encrypt a", "gpg --export"],
    )


def test_a_projects_own_pip_may_say_what_is_installed(modes):
    modes.expect(
        "plan",
        allow=[".venv/bin/pip list", "venv/bin/pip3 show a", ".venv/bin/python -m pip freeze"],
        deny=[
            *(".venv/bin/pip install a", ".venv/bin/pip list --log a", "./pip list"),
            *(".venv/bin/python a.py list", ".venv/bin/pip list $FLAG", ".venv/bin/pip"),
        ],
    )
    modes.project.write({"pip.py": ""})
    modes.expect("plan", deny=[".venv/bin/python -m pip list"])


def test_an_agent_may_throw_its_own_edits_away(project):
    project.set_mode("code")
    project.write({"calc.py": "# the agent's edit\n"})
    for command in ("git reset --hard", "git restore calc.py", "git stash && git stash pop"):
        assert project.agent.decide("bash", {"command": command}).verdict == "allow"


def test_npx_only_reads_when_it_asks_an_installed_tool_for_its_version(modes):
    modes.expect("plan", deny=["npx tsc --version", "npm run build"], allow=["npm run"])
    modes.project.write({"node_modules/.bin/tsc": "", "node_modules/.bin/gh-pages": ""})
    modes.expect("plan", allow=["npx tsc --version"], deny=["npx tsc", "npx -p a tsc --version"])
    modes.expect("code", deny=["npx gh-pages -d dist"])
    assert "ask the person" in modes.decide("plan", "git pull").reason
