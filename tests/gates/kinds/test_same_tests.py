import pytest

from orchestrator.gates.kinds.reproduction.same_tests import keeps_tests

PY = "from a import f\nclass TestF:\n    def test_f(self):\n        assert f()\n"
JS = "test('f', () => { assert(f()); });\n"
RS = "fn f() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn works() { f() }\n}\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "kept"),
    [
        ("t.py", PY, f"# Why\n{PY}".replace("\n", "\r\n"), True),
        ("t.py", PY, f"import os\n{PY}    def test_g(self): pass\ndef test_h(): pass\n", True),
        ("t.py", PY, PY.replace("import f", "import f, g"), True),
        ("t.py", PY, PY.replace("import f", "import g as f"), False),
        ("t.py", PY, PY.replace("assert", "return\n        assert"), False),
        ("t.py", PY, f"{PY}    def test_f(self): pass\n", False),
        ("t.py", PY, f"{PY}def f(): return True\n", False),
        ("t.py", PY, f"{PY}from b import f\n", False),
        ("t.py", PY, f"{PY}f = lambda: True\n", False),
        ("t.py", PY, f"{PY}    def setup_method(self): patch()\n", False),
        ("t.py", PY, f"{PY}@fixture(autouse=True)\ndef quiet(): patch()\n", False),
        ("t.js", JS, f"{JS}test('g', () => {{}});\n", True),
        ("t.js", JS, f"{JS}test('f', () => {{}});\n", False),
        ("t.js", JS, f"{JS}f = () => true;\n", False),
        ("t.js", JS, JS.replace("f()", "true"), False),
        ("lib.rs", RS, RS.replace("fn f() {}", "fn f() { fixed() }"), True),
        ("lib.rs", RS, RS.replace("{ f() }", "{}"), False),
        ("tests/expected.json", "[1]", "[1]\n[2]", False),
    ],
)
def test_only_additions_keep_a_files_tests(path, old, new, kept):
    assert keeps_tests(path, old, new) is kept
