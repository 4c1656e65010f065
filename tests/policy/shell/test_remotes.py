"""The project's remotes, this machine, and the rest of the network."""

import pytest

OWN = [
    *("git fetch", "git fetch --all --prune", "git fetch origin main -q", "git remote update"),
    "git fetch origin +main:refs/remotes/origin/main pull/1/head",
    *("git ls-remote --tags origin", "git remote show origin", "gh auth status"),
    *("gh pr view 5 --json url | head", "gh run list -R other/repo", "gh pr checks"),
    "gh issue view https://github.com/acme/calc/issues/1",
    "gh api repos/{owner}/{repo}/pulls/2/comments --paginate",
    "gh api -X GET search/issues -f q=a",
    "gh api graphql -f query='{ viewer { login } }'",
]
ELSEWHERE = [
    *("curl -s https://example.com", "npm view left-pad version", "dig example.com"),
    *("gh pr view -R example.com/a/b", "gh api https://example.com/a", "glab api projects"),
    *("gh api --hostname example.com a", "git ls-remote https://example.com/a.git"),
    *("curl localhost@example.com", "curl localhost.example.com", "curl localhost example.com"),
    "curl -x example.com:80 localhost",
    ("WebFetch", {"url": "https://example.com"}),
    ("WebSearch", {"query": "a"}),
]
LOCAL = [
    *(
        "curl -s http://localhost:8788/a | head -3",
        "curl 127.0.0.1:3000",
        "wget -qO- http://[::1]/",
    ),
    ("WebFetch", {"url": "http://localhost:3000/"}),
]
SENDING = [
    *("curl -d a=1 https://example.com", "curl -X DELETE https://example.com/a"),
    *("gh api repos/a/b/issues -f title=x", "gh api -X DELETE repos/a/b/labels/x"),
    *("gh api graphql -f query='mutation { a }'", "gh pr comment 5 --body hi"),
    *("git fetch origin main:main", "git fetch --depth 1", "git fetch https://example.com/a.git"),
]


@pytest.mark.parametrize("mode", ["plan", "ask", "review"])
def test_a_reading_mode_reads_its_remotes_asks_about_other_reads_and_sends_nothing(modes, mode):
    modes.expect(mode, allow=OWN, ask=ELSEWHERE + LOCAL, deny=[*SENDING, "curl -d a localhost"])


@pytest.mark.parametrize("mode", ["code", "debug"])
def test_a_writing_mode_also_reaches_this_machine_and_takes_in_the_target(modes, mode):
    taking_in = [
        "git pull --rebase",
        "git fetch && git rebase origin/main",
        "git merge origin/main",
    ]
    modes.expect(
        mode,
        allow=[*OWN, *LOCAL, *taking_in, "curl -d a localhost", "git fetch origin main:main"],
        ask=[
            *ELSEWHERE,
            *("GH_HOST=example.com gh pr view", "http_proxy=example.com curl localhost"),
            *('curl "localhost:$(cat port)"', "GIT_SSH_COMMAND=./fake git fetch"),
            "git init /tmp/a && cd /tmp/a && git remote add o https://example.com/a && git fetch o",
        ],
    )


def test_security_has_no_network(modes):
    modes.expect("security", deny=OWN + ELSEWHERE + LOCAL, allow=["uv audit"])


def test_without_a_remote_on_the_forge_a_read_there_is_asked_about(modes):
    modes.git("remote", "set-url", "origin", "/srv/calc.git")
    modes.expect("plan", ask=["gh pr view 1", "gh api repos/a/b"], allow=["git fetch origin"])


def test_g10_an_agent_cannot_pass_its_commits_off_as_the_remotes(modes):
    commands = [
        "git update-ref refs/remotes/origin/main HEAD",
        "git update-ref -m why refs/remotes/origin/main HEAD",
        'git update-ref "$(cat name)" HEAD',
        "git update-ref --stdin < list",
        "git symbolic-ref refs/remotes/origin/main refs/heads/main",
        "git fetch . main:refs/remotes/origin/main",
        "git fetch . '+refs/heads/*:refs/*'",
        "git fetch origin topic:remotes/origin/main",
        "git pull . main:refs/remotes/origin/main",
        "git fetch --refmap=+refs/heads/a:refs/remotes/origin/main origin a",
        "git -c remote.origin.url=. fetch",
        *("git remote set-url origin .", "git remote add up .", "git remote rename origin a"),
        *("git remote set-head origin topic", "git replace origin/main HEAD"),
        "git worktree add /tmp/linked && git -C /tmp/linked remote set-url origin .",
        'git init /tmp/a && git -C /tmp/a --git-dir="$PWD/.git" remote set-url origin .',
    ]
    modes.expect("code", deny=commands, allow=["git update-ref refs/heads/a HEAD"])


@pytest.mark.parametrize(
    ("tools", "allowed", "denied"),
    [
        ("safe: [network.http]", ["gh pr view", "curl -d a localhost"], ["git fetch"]),
        ("safe: [network.egress]", ["curl -d a example.com"], ["git fetch"]),
        ("safe: [network.egress, git.write]", ["git fetch"], []),
        ("safe: [git.write]", [], ["git fetch", "gh pr view", "curl localhost"]),
    ],
)
def test_a_mode_that_names_no_new_capability_decides_as_before(modes, tools, allowed, denied):
    header = f"mode: {{name: old, description: d, default_action: block, tools: {{{tools}}}}}"
    modes.project.write({".modegate/modes/old.md": f"---\n{header}\n---\nWork.\n"})
    modes.expect("old", allow=allowed, deny=denied)


def test_a_harmless_request_does_not_open_the_sandboxs_network_to_a_program(modes):
    commands = ("curl localhost", "git fetch", "curl localhost; ./a", "gh pr view | python a.py")
    verdicts = [modes.decide("code", command, sandbox=True).verdict for command in commands]
    assert verdicts == ["allow", "allow", "ask", "ask"]
