"""Tables as Markdown, or with their plots as one HTML page. Names in them stay text."""

import base64
import io
import re
from collections.abc import Sequence
from html import escape

from matplotlib.figure import Figure

from seld.outputs.text import printable
from seld_bench.pages.sections import MISSING, Section
from seld_bench.report import Report

_TITLE = "seld-edge benchmarks"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; max-width: 78em; margin: 2em auto; padding: 0 1em }
p { max-width: 56em; color: #444 }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; text-align: right; border-bottom: 1px solid #ddd }
th { vertical-align: bottom; border-color: #888 }
td { white-space: nowrap }
th:first-child, td:first-child { text-align: left }
img { display: block; max-width: 100%; margin-top: 1em }
.missing { color: #777; font-style: italic }
.regression { color: #b00020; font-weight: bold }
"""
_CELL_CLASSES = {MISSING: ' class="missing"', "REGRESSION": ' class="regression"'}


def _conditions(report: Report) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    return f"Measured on {report.machine}, on one thread, with {versions}."


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", printable(text))


def markdown(report: Report, sections: Sequence[Section]) -> str:
    parts = [f"# {_TITLE}", _literal(_conditions(report))]
    for each in sections:
        lines = (each.headings, ["---"] * len(each.headings), *each.rows)
        table = "\n".join(f"| {' | '.join(map(_literal, cells))} |" for cells in lines)
        parts += [f"## {_literal(each.title)}", _literal(each.note), table]
    return "\n\n".join(parts) + "\n"


def _element(tag: str, text: str) -> str:
    return f"<{tag}{_CELL_CLASSES.get(text, '')}>{escape(printable(text))}</{tag}>"


def _image(figure: Figure, title: str) -> str:
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
    return f'<img alt="{escape(title)}, plotted" src="{source}">'


def html(report: Report, sections: Sequence[Section]) -> str:
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>{_TITLE}</title><style>{_STYLE}</style><h1>{_TITLE}</h1>{_element('p', _conditions(report))}",
    ]
    for each in sections:
        rows = [("th", each.headings), *(("td", cells) for cells in each.rows)]
        table = "\n".join(f"<tr>{''.join(_element(tag, cell) for cell in cells)}</tr>" for tag, cells in rows)
        parts += [_element("h2", each.title), _element("p", each.note), f"<div><table>{table}</table></div>"]
        parts += [_image(plot(), each.title) for plot in each.plots]
    return "\n".join(parts) + "\n</html>\n"
