"""One self-contained page. It holds no script and loads nothing."""

from prefix_snapshot._report.audit import wording
from prefix_snapshot._report.audit.chart import chart_of
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.html import environment
from prefix_snapshot._text import format_duration


def render(audit: Audit) -> str:
    pages = environment(__package__)
    pages.filters.update(dollars=wording.dollars, percent=wording.percent, digits="{:,}".format, spoken=format_duration)
    pages.filters.update(deploy=wording.deploy)
    pages.globals.update(wording=wording)
    # Dollars leave out a model without a price, so then tokens give the bars their length.
    in_dollars = all(cause.dollars for cause in audit.causes)
    sizes = [(cause.dollars or 0) if in_dollars else cause.tokens for cause in audit.causes]
    return pages.get_template("audit.html.jinja").render(
        audit=audit,
        chart=chart_of(audit),
        in_dollars=in_dollars,
        lengths=[round(100 * size / max(sizes), 2) for size in sizes],
    )
