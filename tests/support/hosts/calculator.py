"""A small repository, and the scripts that take it through the `feature` workflow."""

from tests.support.hosts.script import mode, shell, write

ADD = "def add(a, b):\n    return a + b\n"
TEST_ADD = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
WRONG = f"{ADD}\n\ndef double(a):\n    return a * 3\n"
RIGHT = f"{ADD}\n\ndef double(a):\n    return a * 2\n"
TEST_DOUBLE = "from calc import double\n\n\ndef test_double():\n    assert double(4) == 8\n"
UNIT = {"id": "double", "writes": ["calc.py"], "tests": ["test_double.py"]}
PLAN = {"goal": "Add double()", "units": [{**UNIT, "acceptance": "double(4) is 8"}]}
FILES = {"calc.py": ADD, "test_calc.py": TEST_ADD, "pytest.ini": "[pytest]\n"}
VERDICT = {"verdict": "approve", "summary": "It does what the plan says.", "findings": []}


def succeeded(heard):
    return '"success":true' in heard.result.replace('\\"', '"').replace(" ", "")


def plan_and_wait(repo):
    """Ends with the turn, while a person's approval is awaited."""
    heard = yield write(repo / "early.py", "x = 1\n")
    assert "plan mode does not allow" in heard.result
    heard = yield mode("submit", name="plan", artifact=PLAN)
    assert succeeded(heard), heard.result
    heard = yield mode("set", name="code")
    assert "approval_required" in heard.result


def code_until_review(repo):
    heard = yield mode("set", name="code")
    assert succeeded(heard), heard.result
    yield write(repo / "test_double.py", TEST_DOUBLE)
    yield shell(f"cat > calc.py <<'END'\n{WRONG}END")
    heard = yield mode("set", name="review")
    assert "verification_failed" in heard.result and "test_double" in heard.result
    yield shell(f"cat > calc.py <<'END'\n{RIGHT}END")
    heard = yield mode("set", name="review")
    assert succeeded(heard), heard.result
    heard = yield mode("submit", name="verdict", artifact=VERDICT)
    assert not succeeded(heard) and "author" in heard.result


def review(heard):
    assert "review" in heard.everything
    heard = yield shell("git diff")
    assert "a * 2" in heard.result
    heard = yield mode("submit", name="verdict", artifact=VERDICT)
    assert succeeded(heard), heard.result


def finish(heard):
    heard = yield mode("set", name="security")
    assert succeeded(heard), heard.result
    heard = yield mode("clear")
    assert succeeded(heard), heard.result
