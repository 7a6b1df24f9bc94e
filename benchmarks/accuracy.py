"""Compares the cache model with the usage that recorded responses report.

Usage: python -m benchmarks.accuracy FOLDER_OF_TRACES_OR_CASSETTES
"""

import json
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._traces import read_exchanges

SMALLEST_REQUEST = 500
_HOSTED_TOOL = re.compile(r"web_?(search|fetch)|code_?(execution|interpreter)|file_?search|image_gen|mcp|url_?context")
_HOSTED_HERE_TOO = re.compile(r"google_?search|tool_search|advisor|nova_")


def runs_on_the_server(body: dict) -> bool:
    """Hosted tools and stored history add tokens that the request does not show."""
    tools = body.get("tools") or body.get("toolConfig", {}).get("tools") or []
    kinds = json.dumps([[*tool, tool.get("type"), tool.get("systemTool")] for tool in tools]).lower()
    stored = {"previous_response_id", "conversation", "cachedContent", "mcp_servers", "container"}
    return bool(_HOSTED_TOOL.search(kinds) or _HOSTED_HERE_TOO.search(kinds) or any(map(body.get, stored)))


def main(folder: str) -> None:
    errors = defaultdict(list)
    outcomes: Counter[tuple[bool, bool, bool]] = Counter()
    for path in sorted(Path(folder).rglob("*")):
        if path.suffix not in (".jsonl", ".yaml"):
            continue
        review = Engine()
        for exchange in read_exchanges(str(path)):
            before = len(review.steps)
            review.add(exchange)
            for step in review.steps[before:]:
                observed = step.reply.usage
                body = exchange.body if isinstance(exchange.body, dict) else json.loads(exchange.body)
                if observed is None or observed.total < SMALLEST_REQUEST or runs_on_the_server(body):
                    continue
                errors[step.prompt.policy.provider].append(abs(step.predicted.total / observed.total - 1))
                outcomes[step.number == 1, step.predicted.read > 0, observed.read > 0] += 1
    errors["all"] = [error for each in errors.values() for error in each]
    for provider, each in errors.items():
        print(f"{provider:<10} {len(each):>4} requests, median error of the token estimate {median(each):.1%}")
    agreeing = sum(count for (_, predicted, seen), count in outcomes.items() if predicted == seen)
    print(f"hit or miss agrees for {agreeing} of {outcomes.total()}")
    for (is_first, predicted, seen), count in sorted(outcomes.items()):
        which = "first requests" if is_first else "later requests"
        print(f"  {count:>4} {which}: predicted {'hit' if predicted else 'miss'}, observed {'hit' if seen else 'miss'}")


if __name__ == "__main__":
    main(sys.argv[1])
