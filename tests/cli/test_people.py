"""What the commands for people tell them."""

from tests.support.project import cli


def test_start_sets_apart_the_gates_that_only_a_detour_has(project):
    project.define(config={})
    holding, _, optional = cli("start", "feature").out.partition("only if the run takes a detour")
    assert "  tests:" in holding and "  reproduction:" not in holding
    assert "  reproduction:" in optional and "  tests:" not in optional
