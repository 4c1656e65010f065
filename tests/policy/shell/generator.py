"""Random commands from a grammar, in which a harmless write may hide anywhere."""

READS = [
    "ls src", "cat notes.txt", "wc -l src/*.py", "echo one", "true", "false", "pwd", "cd src",
    "grep -c o notes.txt", "sed -n 1p notes.txt", "awk 'NR>1' notes.txt", "git status -s",
    "git ls-files", "find src -name '*.py'", "sort notes.txt", "printf '%s\\n' a", "cat", "x=ls",
    "git log --oneline", "cut -d' ' -f1", "head -1", "echo ${#x}", "x=a", "unset x", "y=1", "ls",
    "echo $x", "$x marker", "read x", "shift", ": $((y))", "f", "break", "sed s/o/0/ notes.txt $x",
]  # fmt: skip
WRITES = [
    "touch marker", "echo a > marker", "x=touch", "x=-i", "echo -i", "echo touch", "tee marker",
    "y='a[$(touch marker)]'", "sort -o marker notes.txt", "sed -n 'w marker' notes.txt",
    "awk '{print > \"marker\"}' notes.txt", "find src -fprint marker", "git tag marker",
    "git log -1 --output=marker", "set -- touch marker", '"$@"',
]  # fmt: skip
# A and B are commands, W is a word, and Q is a command in single quotes.
SHAPES = [
    "A; B", "A && B", "A || B", "A | B", "A\nB", "A & wait; B", "! A", "time A", "(A)", "{ A; }",
    "A # B", "A #\\\nB", "A 2>&1", "A >/dev/null", "A |& B", "A &&\n B", "A \\\n; B", "A\n\\B",
    "if A; then B; fi", "if A; then :; elif B; then A; else B; fi", "for x in ls W; do A; done",
    "for i in 1 2; do A; B; done", "while A; do B; break; done", "case W in a) A;; *) B;; esac",
    "case a in (a) A;& b) B;; esac", "f() { A; }; B", "function f { A; }; f W", "echo W W",
    "echo W", "x=W", "x=W A", "export x=W", "[[ W == W ]]", "[ W = W ]", "cat <<< W", "a=(W W)",
    "cat <<E\n  W\nE\nB", "cat <<'E'\nA\nE\nB", "cat <<-E\n\tW\n\tE\nB", "cat <<E | B\nA\nE",
    "cat <<E; A\nB\nE", 'cat <<"E"x\nEx\nA\nE', "cat <<E\nE\\\n\nA\nE", "cat <(A)", "bash -c Q",
    "W", "W W", "eval Q", "eval W", "env A", "command A", "timeout 5 A", "A | xargs B",
    "trap Q EXIT",
    "A | xargs -I{} sh -c Q", "find src -maxdepth 0 -exec A \\;", "sed s/o/0/ notes.txt W",
    "sort notes.txt W", "bash <<'E'\nA\nE", "((W))", "A | while read x; do B; done",
]  # fmt: skip
WORDS = [
    "a", "$x", '"$x"', "$(A)", '"$(A)"', "`A`", '"`A`"', "'$(A)'", "\\$(A)", '"\\$(A)"', "${x:-W}",
    '"${z:-W}"', "${x#W}", "${x/a/W}", "${z:=W}", "$((W))", "${a[W]}", "${x:0:W}", "{W,W}", "WW",
    "$'W'", '"W"', "'W'", "\\\\W", "$(A\n)", "$(cat <<'E'\n)A\nE\n)", "-i", "touch", "marker", "*",
]  # fmt: skip
NOISE = [*"'\"\\`$(){}#;&|<>!\n\t =[]*", "\\\n", "$(", "<<", "\r"]
BASH = {"reads": READS, "writes": WRITES, "shapes": SHAPES, "words": WORDS, "noise": NOISE}
# What only zsh has, or reads in its own way.
ZSH = {
    "reads": [
        *READS, "printf %d $y", "printf '%s %d' a y", "shift y", "[ -t y ]", "[ y -eq 1 ]",
        "< notes.txt", "read -r x", "echo $x:t", "ls src/**/*.py", "echo - $x", "return y",
        "sleep 0", "COLUMNS=y", "local x", "echo $#x", "[[ -v $y ]]", "uniq notes.txt 2>&1",
    ],
    "writes": [
        *WRITES, "hash ls=./tool.sh", "path=(bin)", "READNULLCMD=./tool.sh", "NULLCMD=./tool.sh",
        "functions[ls]='touch marker'", "x='*(e:touch marker:)'", "argv=(touch marker)",
        "x=a/-i", "y='path[$(touch marker)]'", "uniq notes.txt 12>&1", "echo a >! marker",
        "commands[ls]=./tool.sh", "x=-i.a",
    ],
    "shapes": [
        *SHAPES, "cat =(A)", "{A}", "{ A }", "{ A } always { B; }", "() { A; }", "repeat 2 A",
        "for x (a) A", "A &! wait; B", "noglob A", "A | read x; B", "zsh -c Q", "x==(A)",
        "[[ -e =(A) ]]", "A | sh <<< Q", "if [[ a ]] { A }", "chpwd() { A; }; cd src", "- A",
    ],
    "words": [
        *WORDS, "*(e:Q:)", "x=(e:Q:)", "$~x", "$=x", "${(e)y}", "$x[W]", "$x:t", "$x:r", "$x[1,2]",
        "${x::=W}", "${z:-*(e:Q:)}", "{-..-}i", "=(A)", '$"W"', "${x:t}", "$a", "${a[1]}", "$^x",
    ],
    "noise": [*NOISE, ":", "^", "=(", ">!", "} "],
}  # fmt: skip


def command(random, shell="bash"):
    """A random command. About one in four is damaged, to find text on which parsers disagree."""
    grammar = ZSH if shell == "zsh" else BASH
    text = _statement(random, grammar, random.randint(1, 3))
    while random.random() < 0.25:
        cut = random.randrange(len(text) + 1)
        noise = random.choice([*grammar["noise"], ""])
        text = text[:cut] + noise + text[cut + random.randint(0, 1) :]
    return text


def _statement(random, grammar, depth):
    if depth <= 0:
        return random.choice(grammar["writes" if random.random() < 0.3 else "reads"])
    return _filled(random, grammar, random.choice(grammar["shapes"]), depth)


def _filled(random, grammar, shape, depth):
    def piece(letter):
        inner = depth - random.randint(1, 2)
        if letter == "W" and depth > -1:
            return _filled(random, grammar, random.choice(grammar["words"]), depth - 1)
        if letter == "W":
            return "a"
        if letter == "Q":
            return "'" + _statement(random, grammar, inner).replace("'", "'\\''") + "'"
        return _statement(random, grammar, inner) if letter in "AB" else letter

    return "".join(map(piece, shape))
