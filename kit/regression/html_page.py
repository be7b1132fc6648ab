"""A run as one HTML page that needs no other file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from kit.regression.baseline import final_score
from kit.regression.summary import Summary, titled
from kit.regression.text_report import COLUMNS, table_row, tally


def to_html(summary: Summary, plots: Mapping[str, Sequence[str]]) -> str:
    """The text of ``report.html``.

    Args:
        plots: by notebook name, a base64 PNG (or "") for each of its ``curves``.
    """
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["number"] = lambda x: f"{x:.4g}" if isinstance(x, int | float) else ""
    return templates.get_template("html_page.jinja").render(
        summary=summary,
        tally=tally(summary),
        plots=plots,
        changes={(c.notebook, c.title, c.arm): c for c in summary.changes or []},
        columns=COLUMNS,
        table_row=table_row,
        titled=titled,
        final_score=final_score,
    )
