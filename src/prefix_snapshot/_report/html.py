"""A run's report as one self-contained page that draws each conversation. The page has no script and loads nothing."""

from typing import TYPE_CHECKING

from prefix_snapshot._report import summary, text
from prefix_snapshot._report.chart import build_source_charts
from prefix_snapshot._report.diff_highlight import highlight_changes
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.number_formats import format_count, format_dollars, format_hit_rate, format_percent
from prefix_snapshot._report.totals import group_declared_changes, list_sources, total_by_model
from prefix_snapshot._text import format_duration, pluralize

if TYPE_CHECKING:
    from jinja2 import Environment


def render(report: Report) -> str:
    causes = report.list_causes()
    template = create_environment().get_template("report.html.jinja")
    return template.render(
        report=report,
        causes=causes,
        charts=build_source_charts(report.requests, causes),
        models=total_by_model(report),
        declared=group_declared_changes(report),
    )


def create_environment(*packages: str) -> "Environment":
    """Return a Jinja environment for the `page` folders of this package and of the given packages.

    Every value that a template prints is escaped twice: by `escape_for_log`, and as HTML.
    """
    # Imported late, because Jinja is an optional extra.
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, "page") for package in (*packages, __package__)]),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup | int | float) else escape_for_log(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(pluralize=pluralize, hit_rate=format_hit_rate, digits=format_count)
    environment.filters.update(dollars=format_dollars, percent=format_percent, duration=format_duration)
    environment.globals.update(
        text=text, summary=summary, list_sources=list_sources, highlight_changes=highlight_changes
    )
    return environment
