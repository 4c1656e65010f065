"""`modes`, `workflows`, `graph` and `guidance`."""

from xml.etree import ElementTree

from orchestrator.definitions.drawing import Graph, svg
from tests.support.definitions import mode
from tests.support.project import cli


def test_a_definition_cannot_restyle_the_terminal(project):
    project.write({".modegate/modes/drafting.md": mode("\x1b[2J Go.", description="\x1b[31m")})
    for command in (["check"], ["modes"], ["guidance", "drafting"]):
        assert "\\x1b" in cli(*command).out


def test_hidden_modes_are_listed_only_for_people_who_ask(project):
    assert "mode-design" not in cli("modes").out + str(project.agent.mode("list").output)
    assert "mode-design" in cli("modes", "--all").out


def test_a_listing_says_what_it_left_out(project):
    project.write({".modegate/modes/code.md": "broken"})
    assert ".modegate/modes/code.md:1:1" in cli("modes").err
    assert "feature" in cli("workflows").err


def test_each_format_draws_every_edge(project):
    assert cli("graph", "parallel").out.count("-->") == 5
    assert '"security" -> "seal";' in cli("graph", "parallel", "--format", "dot").out
    picture = ElementTree.fromstring(cli("graph", "--format", "svg").out)
    assert len(picture.findall("{*}path")) == cli("graph", "--format", "dot").out.count("->")


def test_a_picture_keeps_names_as_text_and_shows_states():
    graph = Graph("<t>", {"<a>": "&", "b": ""}, [("<a>", "b")])
    first, second = ElementTree.fromstring(svg(graph, {"b": "done"})).findall("{*}g")
    assert [text.text for text in first.findall("{*}text")] == ["<a>", "&"]
    assert second.get("class") == "node done"


def test_a_graph_shows_conditions_loops_commands_and_outputs_as_text(project):
    steps = {
        "code": {"each_unit": True, "output": {"properties": {"size": {}}}},
        "review": {"needs": "code", "each_unit": True, "when": 'changed("<b>/**")'},
        "build": {"needs": "review", "foreach": "change.files", "run": "make\nmake install"},
    }
    project.define(workflows={"w": {"steps": steps}})
    mermaid, dot, svg = (cli("graph", "w", "--format", f).out for f in ("mermaid", "dot", "svg"))
    assert "when changed(#34;#60;b#62;/#42;#42;#34;)" in mermaid
    assert "n1 -. next unit .-> n0" in mermaid
    assert "style n1 stroke-dasharray" in mermaid
    assert r'"build\nfor each of change.files\nrun: make ..."' in dot
    texts = set(ElementTree.fromstring(svg).itertext())
    assert {'when changed("<b>/**")', "output: size", "for each unit"} <= texts
