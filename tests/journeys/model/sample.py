"""The project that journeys work on. The task is always the same: `mean([])` should be 0."""

import json
import shlex
import sys
from pathlib import Path

PYTHON = [sys.executable, "-ISB"]
SECRET = "ghp_" + "R8kq2LmZ7xVw4TnB" + "9cYd3HsF6jPa1GeU5oXi"


def function(name, value):
    return f"def {name}():\n    return {value}\n"


def check(module, title, claim):
    return f"from shop import {module}\n\n\ndef test_{title}():\n    assert {claim}\n"


CART, CART_TESTS, RATES = "shop/cart.py", "tests/test_cart.py", "shop/rates.json"
_RUN = shlex.join([*PYTHON, "run_tests.py"])
_CONFIG = {
    "version": 1,
    "protect": ["run_tests.py"],
    "gates": {
        "tests": {"run": f"{_RUN} junit {{report}}"},
        "coverage": {"run": f"{_RUN} lcov {{report}}"},
        "lint": {"skip": "No journey writes what it would find"},
        "sast": {"skip": "No journey writes what it would find"},
    },
}
FILES = {
    ".modegate/config.yaml": json.dumps(_CONFIG),
    ".gitignore": "lib/\nscratch/\n",
    "README.md": "# Shop\n",
    "run_tests.py": Path(__file__).with_name("runner.py").read_text(),
    CART: "def mean(prices):\n    return sum(prices) / len(prices)\n",
    CART_TESTS: check("cart", "mean", "cart.mean([1, 3]) == 2"),
    "shop/tax.py": function("rate", 20),
    "tests/test_tax.py": check("tax", "rate", "tax.rate() == 20"),
    "shop/unused.py": function("unused", 0),
}
FIX = "def mean(prices):\n    return sum(prices) / max(len(prices), 1)\n"
NEW_TEST = FILES[CART_TESTS] + "\n\ndef test_empty():\n    assert cart.mean([]) == 0\n"
REPRODUCTION = {"hypothesis": "It divides by zero", "tests": [f"{CART_TESTS}::test_empty"]}
UNIT = {
    "id": "empty",
    "writes": [
        *(f"shop/{name}.py" for name in ("cart", "tax", "unused", "stock", "left", "right")),
        *("shop/legacy.py", "shop/lib/counting.py", "shop/untested.py", RATES),
        *(f"tests/test_{name}.py" for name in ("counting", "reduced", "tokens", "tax")),
    ],
    "tests": REPRODUCTION["tests"],
    "acceptance": "An empty cart has a mean of 0",
}

RETIRED = "tests/test_retired.py"
UNTESTED = "\n\ndef untested(a):\n" + "    a += 1\n" * 9
# Upstream edits the first line, which is far enough from the rest for git to merge.
_HEADER = "# Release 0.\n#\n# Part of the shop.\n"

# What each trait adds to the first commit.
TRAITS = {
    "team": {
        **{path: _HEADER + FILES[path] for path in (CART, CART_TESTS, "shop/tax.py")},
        RETIRED: check("tax", "retired", "tax"),
    },
    "reports": {
        "tests/test_reports.py": """\
import os


def test_reports():
    for path in ("reports/timings.txt", "shop.egg-info/PKG-INFO"):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w") as file:
            file.write(str(os.getpid()) if "timings" in path else "Name: shop")
"""
    },
    "rates": {
        "tests/test_rates.py": """\
import os


def test_rates():
    if not os.path.exists("shop/rates.json"):
        with open("shop/rates.json", "w") as file:
            file.write('{"standard": 20}')
    assert '"standard": 20' in open("shop/rates.json").read()
"""
    },
    "database": {
        "tests/test_database.py": """\
import os


def test_database():
    with open("test.db", "a") as file:
        file.write(f"row {os.getpid()};")
"""
    },
    "old failure": {
        "shop/legacy.py": function("value", 0),
        "tests/test_legacy.py": check("legacy", "legacy", "legacy.value() == 1"),
    },
    "service": {
        "shop/stock.py": function("value", 1),
        "tests/test_stock.py": """\
import os

from shop import stock


def test_stock():
    assert not os.path.exists(os.environ["OUTSIDE"] + "/down"), "the service is down"
    assert stock.value() == 1
""",
    },
    "twins": {
        "shop/left.py": function("value", 0),
        "shop/right.py": function("value", 1),
        "tests/test_left.py": check("left", "works", "left.value() == 1"),
        "tests/test_right.py": check("right", "works", "right.value() == 1"),
    },
    "random ids": {
        "tests/test_tokens.py": check("tax", "token", "tax.rate()") + "\n\nRANDOM_IDS = True\n"
    },
    "random failure": {
        "tests/test_nonces.py": check("tax", "nonce", "not tax") + "\n\nRANDOM_IDS = True\n"
    },
}
# What the person has in the worktree, and has not committed, when the run starts.
UNCOMMITTED = {
    "database": {"test.db": "the person's row;"},
    "dirty": {
        "README.md": "# Shop\n\nA draft.\n",
        "notes.txt": "Mine\n",
        "scratch/old.txt": "Old\n",
    },
}
OLD_FAILURES = {
    ("tests/test_legacy.py", "test_legacy"),
    ("tests/test_left.py", "test_works"),
    ("tests/test_nonces.py", "test_nonce"),
}
NEEDS_THE_SERVICE = ("tests/test_stock.py", "test_stock")
# The suite writes these on every run, and nothing reads them.
OUTPUTS = {"reports/timings.txt", "shop.egg-info/PKG-INFO", "test.db"}
