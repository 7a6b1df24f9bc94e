"""What the consumers of an audit are given for each request."""

from msgspec import Struct

from prefix_snapshot._audit.deploys import PrefixChange
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._logs.ordering import LogPosition
from prefix_snapshot._logs.reading import LogEntry
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._replay.accounting import Account
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.usage_calls import UsageCall
from prefix_snapshot._report.audit.model import Tariff


class AuditedCall(Struct, gc=False):
    """What is known of any call, with or without its prompt."""

    position: LogPosition
    entry: LogEntry
    tariff: Tariff
    account: Account


class AuditedUsage(AuditedCall):
    call: UsageCall
    parent: UsageCall | None


class AuditedRequest(AuditedCall):
    request: SimulatedRequest
    break_finding: Finding | None
    prefix: Prefix | None
    """The static prefix. None if the request is not cached."""
    prefix_gap: float | None
    """Seconds since another request sent the same static prefix. None if none did within the horizon."""
    prefix_change: PrefixChange | None
    """Set if the request's parent had another static prefix."""
