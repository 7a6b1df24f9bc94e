"""One self-contained page that draws each conversation. It holds no script and loads nothing."""

from importlib.resources import files

from prefix_snapshot._report import figures, text
from prefix_snapshot._report.chart import source_charts
from prefix_snapshot._report.emphasis import emphasised
from prefix_snapshot._report.inert import inert
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.totals import by_model, merged_invalidations, sources
from prefix_snapshot._text import counted


def render(report: Report) -> str:
    from jinja2 import Environment, FunctionLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=FunctionLoader(lambda name: files(__package__).joinpath("page", name).read_text(encoding="utf-8")),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup | int) else inert(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=counted, hit_rate=figures.hit_rate, grouped_digits="{:,}".format)
    environment.globals.update(text=text, sources=sources, emphasised=emphasised)
    causes = report.causes()
    return environment.get_template("report.html.jinja").render(
        report=report,
        causes=causes,
        charts=source_charts(report.requests, causes),
        models=by_model(report),
        invalidations=merged_invalidations(report),
    )
