import subprocess
import sys

import pytest

from orchestrator.gates import registry
from orchestrator.gates.protocol import CannotCheck, Options
from tests.support.gates import gate

PLUGIN = """\
from orchestrator.gates.protocol import Gate, Options, Result

class SizeOptions(Options):
    most: int = 3

class SizeGate(Gate):
    options_model = SizeOptions
"""


@pytest.fixture
def installed(install):
    entries = {"size": "{}:SizeGate", "tests": "{}:SizeGate", "odd": "{}:Result"}
    install(PLUGIN, absent="no_such_module:Gate", **entries)


def test_every_built_in_kind_has_options():
    assert all(
        issubclass(registry.kinds()[name].options_model, Options) for name in registry.BUILT_IN
    )


def test_listing_the_kinds_imports_none():
    code = (
        "import sys; from orchestrator.gates.registry import kinds as models\n"
        "assert 'plan' in models() and list(models())\n"
        "print([name for name in sys.modules if '.kinds.' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_package_adds_a_kind_and_cannot_replace_one(installed):
    assert gate("size", most=5).options.most == 5
    assert registry.kind("tests").__module__ == "orchestrator.gates.kinds.tests.gate"


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("absent", "no_such_module"), ("odd", "subclass"), ("nil", "install"), ("size", "most")],
)
def test_a_kind_that_cannot_be_built_says_why(installed, kind, cause):
    with pytest.raises(CannotCheck, match=cause):
        gate(kind, most="many")
