"""A run as a document. The web app's pages are made from the same templates."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from orchestrator.audit import text
from orchestrator.audit.markdown import as_text
from orchestrator.audit.reading.change import line_counts
from orchestrator.audit.reading.figures import figure_name
from orchestrator.audit.reading.overview import RunOverview, Step
from orchestrator.audit.reading.summary import summary_of
from orchestrator.audit.reading.timeline import TONES
from orchestrator.definitions import drawing
from orchestrator.gates.wording import counted

_STEPS_DRAWN = 60
_ASIDE = 340  # pixels: the widest graph that goes beside the evidence
_TONES = {
    **TONES,
    **dict.fromkeys(("finished", "done", "approve"), "good"),
    **dict.fromkeys(("aborted", "request_changes", "critical"), "bad"),
    **dict.fromkeys(("major", "observed", "paused"), "wait"),
    "active": "move",
}
_LABEL = re.compile(r"[ -~]*?: |[ +|-]+")


def html(overview: RunOverview) -> str:
    return page("report.html", overview=overview)


def markdown(overview: RunOverview) -> str:
    return page("report.md", overview=overview)


def page(template: str, **values: object) -> str:
    environment = _environment(as_html=template.endswith(".html"))
    return environment.get_template(f"templates/{template}").render(values)


@cache
def _environment(*, as_html: bool) -> jinja2.Environment:
    """Escapes every value that a template prints, so that no template can forget to."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("orchestrator.audit", "web"),
        autoescape=as_html,
        finalize=_for_html if as_html else _for_markdown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "address": _address,
        "brief": text.brief,
        "counted": counted,
        "steps_svg": _steps_svg,
        "duration": text.duration,
        "to_the_minute": text.to_the_minute,
        "one_line": text.one_line,
        "figure_name": figure_name,
        "line_counts": line_counts,
        "summary": summary_of,
        "side": lambda line: {"+": "added", "-": "removed"}.get(line[:1], "kept"),
        "typed": _typed,
        "tone": lambda word: _TONES.get(word, "quiet"),
    }
    return environment


def _address(query: Mapping[str, str], **changes: str) -> str:
    """The part of a link after its `?`."""
    return urlencode({k: v for k, v in {**query, **changes}.items() if v}, errors="replace")


def _for_html(value: object) -> object:
    return value if isinstance(value, Markup) else text.printable(str(value))


def _typed(value: object) -> Markup:
    """Each line runs in its own direction, also after a label such as `Goal: `."""
    lines = []
    for line in text.printable(str(value)).split("\n"):
        if text.has_right_to_left(line):
            label = found[0] if (found := _LABEL.match(line)) else ""
            line = Markup("{}<bdi>{}</bdi>").format(label, line[len(label) :])
        lines.append(line)
    return Markup("\n").join(lines)


def _for_markdown(value: object) -> str:
    return as_text(str(value))


class _Picture(NamedTuple):
    svg: Markup
    width: float

    @property
    def is_wide(self) -> bool:
        return self.width > _ASIDE


def _steps_svg(steps: list[Step]) -> _Picture | None:
    """The workflow's steps as an SVG graph, each with its state. Detours are left out."""
    shown = {text.printable(step.name): step for step in steps if "/" not in step.name}
    if not 0 < len(shown) <= _STEPS_DRAWN:
        return None
    captions = {
        name: step.state
        if step.state in ("pending", "skipped")
        else f"{step.state}, {text.duration(step.seconds)}"
        for name, step in shown.items()
    }
    edges = [(need, name) for name, step in shown.items() for need in step.needs if need in shown]
    title = ", ".join(f"{name} is {step.state}" for name, step in shown.items())
    tones = {name: _TONES.get(step.state, "quiet") for name, step in shown.items()}
    svg = drawing.svg(drawing.Graph(title, captions, edges), tones)
    return _Picture(Markup(svg), float(re.findall(r' width="([\d.]+)"', svg)[0]))
