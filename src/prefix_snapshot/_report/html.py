"""One self-contained page that draws each conversation. It holds no script and loads nothing."""

from typing import TYPE_CHECKING

from prefix_snapshot._report import figures, summary, text
from prefix_snapshot._report.chart import source_charts
from prefix_snapshot._report.emphasis import emphasised
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.totals import by_model, declared_changes, sources
from prefix_snapshot._text import pluralize

if TYPE_CHECKING:
    from jinja2 import Environment


def render(report: Report) -> str:
    causes, template = report.causes(), environment().get_template("report.html.jinja")
    return template.render(
        report=report,
        causes=causes,
        charts=source_charts(report.requests, causes),
        models=by_model(report),
        declared=declared_changes(report),
    )


def environment(*packages: str) -> "Environment":
    """For the templates in the `page` folder of this package and of those named. All that they print is inert."""
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    pages = Environment(
        loader=ChoiceLoader([PackageLoader(package, "page") for package in (*packages, __package__)]),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup | int | float) else escape_for_log(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(counted=pluralize, hit_rate=figures.hit_rate, grouped_digits="{:,}".format)
    pages.globals.update(text=text, summary=summary, sources=sources, emphasised=emphasised)
    return pages
