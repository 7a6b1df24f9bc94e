"""Sends the cases, asks the product about them, and prints how the two compare."""

import argparse
import json
import signal
import sys
from collections import Counter
from itertools import cycle, islice, product
from pathlib import Path
from random import Random

from oracle.client import ROUTES, Client, Route
from oracle.conversation import first_request, next_turn
from oracle.judge import Case, Judge, Verdict
from oracle.mutations import MUTATIONS
from oracle.product import claims
from oracle.server import llama_server

OUTPUT = Path("build/oracle")


def main() -> int:
    options = _options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # unwinds, and so stops the server
    OUTPUT.mkdir(parents=True, exist_ok=True)
    plan = list(islice(cycle(product(ROUTES, MUTATIONS)), options.cases))
    traces = [OUTPUT / f"{number:04}.jsonl" for number in range(len(plan))]
    tally: Counter[tuple[str, Verdict]] = Counter()
    with llama_server(options.server, options.model, OUTPUT / "server.log") as address:
        client = Client(address)
        print(f"Sending {len(plan)} conversations with seed {options.seed}", flush=True)
        cases = [
            _send(client, Random(f"{options.seed} {trace.stem}"), route, mutation, trace)
            for (route, mutation), trace in zip(plan, traces, strict=True)
        ]
        if options.sabotage:
            for trace in traces:
                _sort_keys(trace)
        print("Measuring the places that the product names", flush=True)
        for case, trace, found in zip(cases, traces, claims(traces), strict=True):
            verdict = Judge(client, case).verdict(found)
            tally[case.mutation, verdict] += 1
            if verdict is Verdict.UNEXPLAINED:
                print(f"{trace}: {case.mutation}: cached {case.second_cached} of {case.first_total}; we say {found}")
    _print_tally(tally)
    return int(any(verdict is Verdict.UNEXPLAINED for _, verdict in tally))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="oracle/run")
    parser.add_argument("--server", type=Path, required=True, help="llama-server")
    parser.add_argument("--model", type=Path, required=True, help="the file that tiny_model.py wrote")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=3 * len(ROUTES) * len(MUTATIONS))
    parser.add_argument("--sabotage", action="store_true", help="hide key order from the product; the run must fail")
    return parser.parse_args()


def _send(client: Client, random: Random, route: Route, mutation: str, trace: Path) -> Case:
    first = first_request(random)
    second = next_turn(random, MUTATIONS[mutation](random, first))
    before, after = client.send(route, first), client.send(route, second)
    trace.write_text(before.trace_line + after.trace_line, encoding="utf-8")
    return Case(mutation, route, first, second, before.total, after.cached)


def _sort_keys(trace: Path) -> None:
    lines = [json.dumps(json.loads(line), sort_keys=True) for line in trace.read_bytes().splitlines()]
    trace.write_text("\n".join(lines), encoding="utf-8")


def _print_tally(tally: Counter[tuple[str, Verdict]]) -> None:
    for verdict in Verdict:
        counts = {mutation: tally[mutation, verdict] for mutation in MUTATIONS if tally[mutation, verdict]}
        print(f"\n{sum(counts.values()):4}  {verdict.value}")
        for mutation, count in counts.items():
            print(f"{count:10}  {mutation}")


sys.exit(main())
