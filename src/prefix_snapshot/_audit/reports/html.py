"""One self-contained page. It holds no script and loads nothing."""

from prefix_snapshot._audit.causes import spoken
from prefix_snapshot._audit.reports import wording
from prefix_snapshot._audit.reports.chart import chart_of
from prefix_snapshot._audit.result import Audit
from prefix_snapshot._report import text
from prefix_snapshot._report.emphasis import emphasised
from prefix_snapshot._report.inert import inert


def render(audit: Audit) -> str:
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    environment = Environment(
        loader=ChoiceLoader([PackageLoader(__package__, "page"), PackageLoader("prefix_snapshot._report", "page")]),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup | int | float) else inert(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(dollars=wording.dollars, percent=wording.percent, digits="{:,}".format, spoken=spoken)
    environment.filters.update(deploy=wording.deploy)
    environment.globals.update(text=text, wording=wording, emphasised=emphasised)
    # Dollars leave out a model without a price, so then tokens give the bars their length.
    in_dollars = all(cause.dollars for cause in audit.causes)
    sizes = [(cause.dollars or 0) if in_dollars else cause.tokens for cause in audit.causes]
    return environment.get_template("audit.html.jinja").render(
        audit=audit,
        chart=chart_of(audit),
        in_dollars=in_dollars,
        lengths=[round(100 * size / max(sizes), 2) for size in sizes],
    )
