import subprocess
import sys

import pytest

from orchestrator.errors import BadInput
from orchestrator.policy.effects import BROADER, CONTROL
from orchestrator.policy.shell import table, table_effects
from orchestrator.policy.shell.analysis import analyse
from orchestrator.policy.shell.syntax import MAX_BYTES, MAX_DEPTH

UNKNOWN = "filesystem.write"


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("ls 2>/dev/null >&2 3>&-", set()),
        ("cd src && touch a b", {"src/a", "src/b"}),
        ("cd missing; touch a", {"a", "missing/a"}),
        ("cd missing && touch a", {"missing/a"}),
        ("cd missing || exit; touch a", {"missing/a"}),
        ("(cd src); touch a", {"a"}),
        ("true && cd src; touch a", {"a", "src/a"}),
        ("env -C src touch a; git -C docs rm b", {"src/a", "docs/b/**"}),
        ("touch {a,b}.{1..2} '{c,d}'", {"a.1", "a.2", "b.1", "b.2", "{c,d}"}),
        ("touch src/[au]*.py 'src/*.py'", {"src/app.py", "src/util.py", "src/*.py"}),
        ("touch docs/* é", {"docs/my notes.md", "é"}),
        ("f='a b'; touch $f \"$f\"", {"a", "b", "a b"}),
        (
            'for f in *.txt; do mv "$f" "${f%.txt}.md"; done',
            {"notes.txt", "notes.md", "scratch.txt", "scratch.md"},
        ),
        ('w() { touch "$2"; }; w a b', {"b"}),
        ("f=a; true && f=b; touch $f", {UNKNOWN}),
        ("mkdir -p a/b", {"a/b/"}),
        ("rm -r src/ notes.txt", {"src/**", "notes.txt"}),
        ("cp notes.txt docs; cp -t src data.csv", {"docs/notes.txt", "src/data.csv"}),
        ("cp -r tests/. docs", {"docs/**", "docs/test_app.py/**"}),
        ("mv src lib", {"src/**", "lib/**"}),
        ("sed -i.bak -e p notes.txt", {"notes.txt"}),
        ("find . -name 'a*.py' -exec rm {} +", {"src/app.py"}),
        ("git apply change.patch", {"src/code.py"}),
        ("patch -p1 < change.patch", {"src/code.py"}),
        ("tee /dev/stdin < notes.txt; tee /dev/stderr < /dev/null", {"notes.txt"}),
        ("git checkout topic; git checkout README.md", {"README.md"}),
        ("tar czf a.tgz src; tar -xf a.tgz", {"a.tgz", UNKNOWN}),
        ("ruff format src src/app.py", {"src/app.py"}),
    ],
)
def test_written_paths(effects, command, written):
    found = {effect for effect in effects(command) if effect.startswith(UNKNOWN)}
    assert found == {path if path == UNKNOWN else f"{UNKNOWN}({path})" for path in written}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("", {"filesystem.read"}),
        ("echo a; ls .env", {"filesystem.read"}),
        ("grep -e x -rn src | head -3", {"filesystem.read(src/**)"}),
        ("timeout 5 env CI=1 npm run lint", {"shell.execute(npm run lint)"}),
        ("uv run python -m pytest -q", {"shell.run_test(pytest -q)"}),
        ("git -C . --no-pager diff", {"git.diff(git diff)"}),
        ("git push --force-with-l", {"git.force_push(git push --force-with-l)"}),
        ("bin/ls", {"shell.execute(bin/ls)", "filesystem.read"}),
        ("git nickname", {"shell.raw_eval(git nickname)"}),
        ("cat2; env0", {"shell.execute(cat2)", "shell.execute(env0)"}),
        ("bash", {"shell.raw_eval(bash)"}),
        ("codex exec hi", {"shell.raw_eval(codex exec hi)"}),
        ("echo 'unclosed", {"shell.raw_eval(echo 'unclosed)"}),
        ("ls\0", {"shell.raw_eval(ls)", "filesystem.read"}),
    ],
)
def test_effects(effects, command, expected):
    assert effects(command) == expected


TAUGHT = {
    "acme": ["network.http"],
    "acme status": ["filesystem.read"],
    "make deploy": ["deploy.production"],
    "env": ["filesystem.read"],
}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("acme status --all", {"filesystem.read"}),
        ("nice acme sync", {"network.http(acme sync)"}),
        ("acme status > log", {"filesystem.read", "filesystem.write(log)"}),
        ("acme status notes.txt", {"filesystem.read", "filesystem.read(notes.txt)"}),
        ("make deploy", {"deploy.production(make deploy)"}),
        (
            "make -j4 deploy",
            {"deploy.production(make -j4 deploy)", "shell.execute(make -j4 deploy)"},
        ),
        ("make deployment", {"shell.execute(make deployment)"}),
        ("env modegate abort", {"filesystem.read", f"{CONTROL}(modegate abort)"}),
    ],
)
def test_the_config_teaches_commands(effects, command, expected):
    assert effects(command, TAUGHT) == expected


def test_a_taught_name_does_not_vouch_for_another_file_of_that_name(effects):
    assert "shell.execute(./acme status)" in effects("./acme status", TAUGHT)


def test_the_size_limit_counts_bytes():
    assert analyse("echo " + "a" * (MAX_BYTES - 5), "/", {})
    with pytest.raises(BadInput, match="1 MiB"):
        analyse("echo " + "é" * (MAX_BYTES // 2), "/", {})


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ('echo "$(', ')"'),
        ("{ ", "; }"),
        ("( ", " )"),
        ("if :; then ", "; fi"),
        ("env ", ""),
        ("eval ", ""),
    ],
)
def test_the_depth_limit(opening, closing):
    def nested(depth):
        return analyse(opening * depth + "touch a" + closing * depth, "/", {})

    assert "filesystem.write(/a)" in map(str, nested(MAX_DEPTH))
    for depth in (MAX_DEPTH + 1, 200):
        with pytest.raises(BadInput, match="64 deep"):
            nested(depth)


@pytest.mark.parametrize(
    "bomb",
    [
        "touch " + "{a,b}" * 60,
        "touch {1..999999999}",
        "a=x; " + "a=$a$a; " * 60 + "touch $a",
        "for a in {1..99}; do " * 9 + "touch $a" + "; done" * 9,
        "f0() { touch $1; }; "
        + "".join(f"f{n + 1}() {{ f{n}; f{n}; }}; " for n in range(40))
        + "f40 a",
        "while :; do " + "".join(f"true && cd /{n}; " for n in range(20)) + "touch a; done",
    ],
)
def test_text_that_multiplies_is_cut_short_and_never_taken_for_a_read(bomb):
    try:
        assert UNKNOWN in {effect.capability for effect in analyse(bomb, "/", {})}
    except BadInput as refusal:
        assert "limit" in str(refusal)


def all_rows():
    return [table.Row(line) for file in table.FILES for line in table.lines_of(file)]


def test_every_row_names_only_real_capabilities_and_roles():
    for row in all_rows():
        roles = {role for roles in row.flags.values() for role in roles.split("+")} - {"", "?"}
        assert roles <= table_effects.ROLES.keys()
        assert row.operands and set(row.operands) <= {*table_effects.ROLES, *table.COMMAND_ROLES}
        assert set(row.capabilities) <= {*BROADER, CONTROL}


def test_a_programs_rows_stand_in_one_file():
    names = [
        {name for line in table.lines_of(file) for name in line.partition(" ")[0].split(",")}
        for file in table.FILES
    ]
    assert sum(map(len, names)) == len(set().union(*names))


def test_every_capability_belongs_to_some_program(effects):
    listed = {capability for row in all_rows() for capability in row.capabilities}
    handled = effects("modegate status; curl -d a localhost; git stash drop")
    assert listed | {effect.partition("(")[0] for effect in handled} >= BROADER.keys()


def test_only_compound_commands_load_tree_sitter():
    script = """
import sys
from orchestrator.policy.shell.analysis import analyse
for command in ('git commit -m "$(cat <<E\\nx\\nE\\n)" && rg x | sed 1d > f', "if a; then b; fi"):
    analyse(command, "/", {})
    print("tree_sitter" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["False", "True"]
