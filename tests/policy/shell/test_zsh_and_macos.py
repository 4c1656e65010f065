import pytest

DIFFERENT_IN_ZSH = [
    "cat =(touch made)",
    "cat src/**/k.*",
    "cat x=(e:'touch made':)",
    "echo ${x:-*(e:'touch made':)}",
    "{ echo } always { touch made; }",
    "echo -i | read x; x=${x:-p}; sed $x calc.py",
    "uniq calc.py 12>/dev/null",
    "hash ls=/usr/bin/touch; ls made",
    "path=(.); ls",
    "READNULLCMD=touch; < calc.py",
    "y='a[$(touch made)]'; printf %d y",
    "x='.e*'; cat \"$~x\"",
]


@pytest.fixture
def zsh(modes, monkeypatch):
    modes.project.write({"src/a/b/k.pem": "key", "src/a/b/c.py": ""})
    monkeypatch.setenv("SHELL", "/bin/zsh")
    return modes


def test_g1_what_zsh_reads_differently_is_not_taken_for_a_read(zsh):
    zsh.expect("ask", deny=DIFFERENT_IN_ZSH)


def test_g6_zshs_redirects_and_groups_do_not_hide_a_write_or_a_push(zsh):
    redirects = (">!", ">>!", ">>|", "&>!", ">&|", ">>&")
    commands = [f"echo x {redirect} .modegate/config.yaml" for redirect in redirects]
    zsh.expect("code", deny=[*commands, "{git push}", "=git push", "true &!git push"])


def test_everyday_reads_pass_under_zsh_too(zsh):
    commands = [
        "wc -l src/**/*.py",
        "echo === a ===; [ a = b ] || [[ a == b ]]",
        'for f in *.py; do printf "%s %d\\n" "$f" "$(wc -l < "$f")"; done',
        'git ls-files | while IFS= read -r f; do echo "$f:1"; done',
        "a=(x y); find . -name '*.py' -exec grep -l add {} + 2>&1 | head -3",
        "git log @{u}..HEAD; ls {src,docs}; setopt null_glob",
    ]
    zsh.expect("ask", allow=commands)


def test_text_is_read_for_the_shell_that_is_given_it(modes):
    modes.expect("ask", deny=["zsh -c 'cat =(touch made)'"], allow=["bash -c 'path=a; ls $path'"])


def test_g1_what_dash_reads_differently_is_not_taken_for_a_read(modes):
    texts = ("uniq calc.py 12>&1", "[[ a > made ]]", "ls &>/dev/null touch made", "((a>made))")
    modes.expect("ask", deny=[f"sh -c '{text}'" for text in texts])


def test_g6_bsd_flags_and_names_in_another_case(modes):
    modes.expect(
        "code",
        deny=[
            "sed -I '' s/a/b/ .modegate/config.yaml",
            "sed -i .bak s/a/b/ .modegate/config.yaml",
            "gsed -i s/a/b/ .modegate/config.yaml",
            "echo .modegate/config.yaml | xargs -J % cp calc.py %",
            *("GIT push", "/usr/bin/Git push", "MODEGATE approve", "arch -arm64 git push"),
            "cat ~/Library/Keychains/login.keychain-db",
            "grep -r a ~/Library/Keychains",
            "echo {} > '/Library/Application Support/ClaudeCode/managed-settings.json'",
        ],
    )
    modes.expect("ask", deny=["CAT calc.py", "sysctl a=1", "date 0101", "plutil -convert json f"])


def test_macos_reads(modes):
    commands = [
        "find -x .",
        "date -v-1d",
        "sw_vers",
        "ggrep a f",
        "plutil -p f",
        "sysctl -n hw.ncpu",
    ]
    modes.expect("ask", allow=commands)
