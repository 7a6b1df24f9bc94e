"""The terminal, Markdown, Prometheus and OTLP."""

import re
import socket
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from prefix_snapshot._report.audit import metrics
from tests.audit.logs import EXPIRED, STATIC, TURN, URL, line
from tests.report.samples import needs_prices
from tests.reviewing import POLICY

MANUAL = Path(__file__).parents[2] / "docs/audit.md"
FILES = [Path(f"report.{suffix}") for suffix in ("json", "md", "html", "prom")]


def everything(audit, lines, *options):
    result = audit(lines, *options, *(f"--report={path}" for path in FILES), format="text")
    return "".join([result.output, result.error, *(path.read_text(encoding="utf-8") for path in FILES)])


def test_the_terminal_leads_with_three_causes_and_their_fixes(audit, production):
    output = audit(production[0], "--no-plan", format="text").output
    assert output.startswith("Cache misses ")
    assert len(re.findall(r"^\d\. ", output, re.M)) > 3 == output.count("   fix: ")
    assert output.index("fix: ") < output.index("\n4. ") < output.index("hit rate: ")
    assert output.count("\n") < 40


@needs_prices
def test_a_longer_lifetime_is_advised_only_where_it_pays(audit):
    one_shots = [line(60 * ticket, ticket=ticket, system=f"{ticket}{POLICY}") for ticket in range(2, 9)]
    assert "would not pay" in audit([*EXPIRED, *one_shots]).report["causes"][0]["fix"]
    assert '"ttl": "1h"' in audit([line(900 * turn, turn) for turn in range(1, 5)]).report["causes"][0]["fix"]


def test_without_text_no_report_quotes_a_prompt(audit):
    lines = [line(0, system=f"Walrus. {POLICY}"), line(60, 2, system=f"Narwhal. {POLICY}")]
    assert everything(audit, lines).count("Narwhal") >= 4
    assert not re.search("Walrus|Narwhal|verify the order", everything(audit, lines, "-o", "prefix_store_text=false"))


def test_no_report_holds_a_credential(audit):
    keys = [f"sk-ant-api03-{letter * 40}" for letter in "AB"]
    lines = [
        line(60 * turn, turn, system=f"Use {key}. {POLICY}", url=f"{URL}?key={key}", headers={"x-api-key": key})
        for turn, key in enumerate(keys, 1)
    ]
    output = everything(audit, lines)
    assert "system-changed" in output
    assert not re.search("A{12}|B{12}", output)


def test_prometheus_has_each_cause(audit):
    audit(EXPIRED, "--report", "audit.prom")
    families = {each.name: each.samples for each in text_string_to_metric_families(Path("audit.prom").read_text())}
    [lost] = families["prefix_snapshot_lost_tokens"]
    assert (lost.labels, lost.value) == ({"cause": "expired"}, STATIC + TURN)


@pytest.fixture
def collector():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received[self.path] = ExportMetricsServiceRequest.FromString(body)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.status, server.url = {}, 200, f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_otlp_sends_the_figures(audit, collector):
    assert audit(EXPIRED, "--otlp", collector.url).status == 0
    [scope] = collector.received["/v1/metrics"].resource_metrics[0].scope_metrics
    points = {each.name: each.gauge.data_points[0] for each in scope.metrics}
    lost = points["prefix_snapshot_lost_tokens"]
    assert (lost.attributes[0].value.string_value, lost.as_int) == ("expired", STATIC + TURN)
    assert points["prefix_snapshot_requests"].as_int == 2


def test_a_collector_that_refuses_or_is_down_exits_2(audit, collector, monkeypatch):
    monkeypatch.setattr(metrics, "_EXPORT_SECONDS", 1)
    collector.status = 401
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url in collector.url, f"http://user:hunter2@127.0.0.1:{closed.getsockname()[1]}":
            result = audit(EXPIRED, "--otlp", url)
            assert (result.status, "is down, or refused the metrics" in result.error) == (2, True)
            assert "hunter2" not in result.error


def test_a_collector_without_a_scheme_is_refused_before_the_work(audit):
    result = audit(EXPIRED, "--otlp", "localhost:4318")
    assert (result.status, result.output, "such as http://localhost:4318" in result.error) == (2, "", True)


def test_the_manual_names_every_field_and_metric(audit, production):
    fields = re.findall(r'^ *"(\w+)":', audit(production[0]).output, re.M)
    names = [f"prefix_snapshot_{name}" for name in metrics._MEANINGS]
    assert {*fields, *names} <= set(re.findall(r"`(\w+)`", MANUAL.read_text(encoding="utf-8")))
