"""An audit's report as one self-contained page. The page has no script and loads nothing."""

from prefix_snapshot._report.audit import wording
from prefix_snapshot._report.audit.chart import build_timeline_chart
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.html import create_environment


def render(audit: Audit) -> str:
    environment = create_environment(__package__)
    environment.filters.update(describe_deploy=wording.describe_deploy)
    environment.globals.update(wording=wording)
    # Dollars leave out models without a price. If a cause has no dollars, the bars are scaled by tokens.
    in_dollars = all(cause.dollars for cause in audit.causes)
    sizes = [(cause.dollars or 0) if in_dollars else cause.tokens for cause in audit.causes]
    return environment.get_template("audit.html.jinja").render(
        audit=audit,
        chart=build_timeline_chart(audit),
        in_dollars=in_dollars,
        bar_lengths=[round(100 * size / max(sizes), 2) for size in sizes],
    )
