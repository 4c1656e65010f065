"""The small project that `modegate demo` works on, and what its scripted agent delivers."""

import json
import shlex

TASK = "Add percentage discounts"

_BASKET = """\
def total(prices):
    return sum(prices)
"""
_DISCOUNT = """

def discounted(prices, percent):
    return total(prices) * {share} / 100
"""
BUGGY = _BASKET + _DISCOUNT.format(share="percent")
FIXED = _BASKET + _DISCOUNT.format(share="(100 - percent)")

_TESTS = """\
import basket


def test_total():
    assert basket.total([1, 2]) == 3
"""
NEW_TESTS = f"""{_TESTS}

def test_discount():
    price = basket.discounted([50, 50], 10)
    assert price == 90, f"10% off 100 gave {{price}}"
"""

# pytest may not be installed, so the project brings a runner that writes JUnit XML.
_RUNNER = """\
import sys
from xml.etree import ElementTree as xml

import test_basket

suite = xml.Element("testsuite")
for name, test in vars(test_basket).items():
    if name.startswith("test_"):
        case = xml.SubElement(suite, "testcase", classname="test_basket", name=name)
        try:
            test()
        except AssertionError as error:
            xml.SubElement(case, "failure", message=str(error))
xml.ElementTree(suite).write(sys.argv[1])
sys.exit(suite.find("testcase/failure") is not None)
"""

PLAN = {
    "goal": TASK,
    "units": [
        {
            "id": "discount",
            "writes": ["basket.py"],
            "tests": ["test_basket.py"],
            "acceptance": "10% off a basket of 100 costs 90",
        }
    ],
}
VERDICT = {"verdict": "approve", "summary": "The discount is right, and its test proves it"}


def files(python: str) -> dict[str, str]:
    run = shlex.quote(python)
    gates = {
        "tests": {"run": f"{run} -B run_tests.py {{report}}"},
        "lint": {"run": f"{run} -m ruff check {{changed}}"},
        "coverage": {"skip": "The demo installs no coverage tool"},
    }
    return {
        ".modegate/config.yaml": json.dumps({"version": 1, "gates": gates}),
        "basket.py": _BASKET,
        "test_basket.py": _TESTS,
        "run_tests.py": _RUNNER,
    }
