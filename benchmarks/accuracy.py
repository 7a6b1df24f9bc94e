"""Compares the cache model with the usage that recorded responses report, and fits the token estimate to it.

Usage: python -m benchmarks.accuracy FOLDER...

Each folder holds the traces or cassettes of one project.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._logs import SkippedInput, find_log_files, read_file
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.tokens import Tokenizer

SMALLEST_MEASURED = 500
SMALLEST_FITTED = 100
FITTED = {
    "anthropic": ("text", "schema", "tool_turn", "schema_preamble"),
    "openai": ("text", "schema", "tool_turn"),
    "google": ("schema", "tool_turn"),
    "deepseek": ("tool_turn", "tool_preamble"),
    "bedrock": ("tool_turn", "tool_preamble"),
    "other": ("tool_turn", "tool_preamble"),
}
_HOSTED_TOOL = re.compile(
    r"web_?(search|fetch)|code_?(execution|interpreter)|file_?search|image_gen|mcp|url_?context"
    r"|google_?search|tool_search|advisor|nova_"
)
_STORED = (
    "previous_response_id",
    "previous_interaction_id",
    "conversation",
    "cachedContent",
    "mcp_servers",
    "container",
)
_SEARCH_MODEL = re.compile(r"sonar|search|:online|compound")


class Sample(NamedTuple):
    project: str
    family: str
    real: int
    estimate: int
    fixed: float
    amounts: tuple[float, ...]
    """The estimate is `fixed`, plus each of these times its fitted field."""
    reads: tuple[bool, bool] | None
    """Predicted and real. None for a first request, and in a trace that began on a warm cache."""

    def error(self, values: list[float]) -> float:
        return (self.fixed + sum(a * b for a, b in zip(self.amounts, values, strict=True))) / self.real - 1


def is_all_in_the_body(body: dict, model: str) -> bool:
    tools = body.get("tools") or (body.get("toolConfig") or {}).get("tools") or []
    kinds = json.dumps([[*tool, tool.get("type"), tool.get("systemTool")] for tool in tools if isinstance(tool, dict)])
    return not (_HOSTED_TOOL.search(kinds.lower()) or _SEARCH_MODEL.search(model) or any(map(body.get, _STORED)))


def amounts_in(prompt: Prompt) -> Iterator[float]:
    tokenizer, blocks = prompt.policy.tokenizer, [*prompt.blocks, *filter(None, [prompt.instructions])]
    before = tokenizer.totals(blocks, prompt.settings)[-1]
    for name in FITTED[prompt.policy.provider]:
        raised = replace(tokenizer, **{name: getattr(tokenizer, name) + 100})
        yield (raised.totals(blocks, prompt.settings)[-1] - before) / 100


def samples_of(project: str) -> Iterator[Sample]:
    tally = SkippedInput()
    for file in find_log_files([project], tally):
        engine, is_cold = Engine(), None
        for entry in read_file(file, tally):
            exchange = entry.exchange
            for step in engine.simulate(exchange):
                prompt, real, estimate = step.prompt, step.reply.usage, step.predicted.total
                reads = (step.predicted.read > 0, real.read > 0) if real and is_cold else None
                is_cold = not (real and real.read) if is_cold is None else is_cold
                if not real:
                    continue
                body = exchange.body if isinstance(exchange.body, dict) else json.loads(bytes(exchange.body))
                family, amounts = prompt.policy.provider, tuple(amounts_in(prompt))
                values = [getattr(prompt.policy.tokenizer, name) for name in FITTED[family]]
                fixed = estimate - sum(a * b for a, b in zip(amounts, values, strict=True))
                total = real.total * is_all_in_the_body(body, prompt.model)
                yield Sample(project, family, total, estimate, fixed, amounts, reads)


def fit(family: str, samples: list[Sample]) -> list[float]:
    """Least absolute relative error, one field at a time. A large project counts by the root of its size."""
    values = [float(getattr(Tokenizer, name)) for name in FITTED[family]]
    sizes = Counter(sample.project for sample in samples)
    for _ in range(25):
        for index in range(len(values)):
            pull = stiffness = 0.0
            for sample in samples:
                if slope := sample.amounts[index] / sample.real:
                    error = sample.error(values)
                    weight = sizes[sample.project] ** -0.5 / max(abs(error), 0.03)
                    pull, stiffness = pull + weight * slope * error, stiffness + weight * slope * slope
            values[index] = max(values[index] - pull / stiffness, 0) if stiffness else values[index]
    return values


def main(projects: list[str]) -> None:
    samples = [sample for project in projects for sample in samples_of(project)]
    measured = [sample for sample in samples if sample.real >= SMALLEST_MEASURED]
    left_out: dict[Sample, float] = {}
    print("Fitted fields")
    for family, names in FITTED.items():
        own = [sample for sample in samples if sample.family == family and sample.real >= SMALLEST_FITTED]
        print(f"  {family:<10}", *(f"{name}={value:.2f}" for name, value in zip(names, fit(family, own), strict=True)))
        for project in {sample.project for sample in own}:
            values = fit(family, [sample for sample in own if sample.project != project])
            left_out |= {sample: abs(sample.error(values)) for sample in own if sample.project == project}

    print("\nRequests; median token error as shipped, and fitted without the request's project; hit or miss")
    for group in (*FITTED, *projects, "all"):
        if some := [sample for sample in measured if group in (sample.family, sample.project, "all")]:
            shipped = median(abs(sample.estimate / sample.real - 1) for sample in some)
            reads = Counter(
                each.reads for each in samples if each.reads and group in (each.family, each.project, "all")
            )
            right, hits = reads[True, True] + reads[False, False], reads[True, True] + reads[True, False]
            print(
                f"  {group.rstrip('/').rpartition('/')[2]:<14} {len(some):>5} {shipped:>6.1%}"
                f" {median(map(left_out.__getitem__, some)):>6.1%}  right in {right} of {reads.total()},"
                f" {reads[True, True]} of {hits} predicted hits were real"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
