"""What the process that ran a test tells the one that gives the verdict and writes the files."""

import pickle
from dataclasses import dataclass, field

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.record import Record
from prefix_snapshot._report.model import Invalidation, RequestRow
from prefix_snapshot._suite.marker_options import MarkerOptions

_ATTRIBUTE = "prefix_snapshot_payload"


@dataclass(slots=True)
class CheckResult:
    """The result for one owner: a test, a test's teardown or a fixture."""

    owner: str
    test: str
    """The test during which the owner ran."""
    passed: bool
    """Whether the owner's own assertions passed. Only then does the result count for the store."""
    marker_options: MarkerOptions = field(default_factory=MarkerOptions)
    record: Record = ()
    rehashed: dict[str, str] = field(default_factory=dict)
    """When an older record is updated: the new hash for each of its hashes that gains placeholders."""
    unstored_templates: set[tuple[str, bytes]] = field(default_factory=set)
    """For each long final message that no record holds: the hash of its start, and that of the request."""
    first_prefix: str = ""
    findings: list[Finding] = field(default_factory=list)
    drift: list[Finding] = field(default_factory=list)
    """The findings that an update would resolve."""
    is_volatile: bool = False
    prefix_uses: list[tuple[str, int, str, str]] = field(default_factory=list)
    """Hash, request, provider and wire format of the static prefixes to compare with those of other tests."""
    requests: list[RequestRow] = field(default_factory=list)
    invalidations: list[Invalidation] = field(default_factory=list)
    notes: set[str] = field(default_factory=set)
    trace: str = ""


@dataclass(slots=True)
class WorkerPayload:
    """Travels on a test report, the one channel that xdist, pytest-forked and a plain run have in common."""

    results: list[CheckResult] = field(default_factory=list)
    prefixes: list[Prefix] = field(default_factory=list)
    """A process sends each prefix once, which keeps reports small."""
    finished: str | None = None
    """The test that this report ends."""
    teardown_failed: bool = False
    """Whether that test's teardown failed."""
    unused_fixtures: list[str] = field(default_factory=list)
    """The fixtures of a test that did not pass. They may not have been set up."""

    def attach_to(self, report: object, *, leaves_process: bool) -> None:
        setattr(report, _ATTRIBUTE, pickle.dumps(self) if leaves_process else self)

    @staticmethod
    def taken_from(report: object) -> "WorkerPayload | None":
        """Take the payload off a report, so that no other plugin logs its prompt text. The bytes come from this run."""
        carried = vars(report).pop(_ATTRIBUTE, None)
        payload: WorkerPayload | None = pickle.loads(carried) if isinstance(carried, bytes) else carried
        return payload
