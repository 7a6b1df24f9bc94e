"""`--rewrite`: the log as a trace, as the plans would have sent it."""

import os
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from prefix_snapshot._audit.settings import AuditSettings
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._logs.chunks import FileChunk, OnProgress
from prefix_snapshot._logs.stream import LogStream
from prefix_snapshot._logs.writer import format_unanswered_line
from prefix_snapshot._plan.agents import AgentFinder
from prefix_snapshot._plan.rewriting import RequestRewriter, read_body
from prefix_snapshot._replay.simulation import Simulation


def write_rewritten_log(
    path: Path, chunks: list[FileChunk], on_progress: OnProgress, settings: AuditSettings, planned: Collection[int]
) -> None:
    """`planned` are the agents whose steps pay. The file appears whole or not at all, for its owner alone."""
    plans, horizon = settings.plans or (), settings.horizon
    finder, simulation = AgentFinder([plan.template for plan in plans]), Simulation(None, horizon, settings.lifetime)
    rewriters = {number: RequestRewriter(plans[number].steps) for number in planned}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".rewrite-") as folder:
            unfinished = Path(folder, "trace")
            with os.fdopen(
                os.open(unfinished, os.O_WRONLY | os.O_CREAT, 0o600), "w", encoding="utf-8", newline="\n"
            ) as out:
                for batch in LogStream(chunks, on_progress, horizon).read_batches():
                    exchanges = [
                        entry.exchange
                        for _, entry in batch
                        if entry.exchange.model is None and not entry.exchange.is_refused
                    ]
                    for exchange, outcome in zip(exchanges, simulation.add_all(exchanges), strict=True):
                        if isinstance(outcome, list) and outcome:
                            number = finder.find(outcome[0].prompt) if len(outcome) == 1 else None
                            rewriter = None if number is None else rewriters.get(number)
                            body = rewriter.rewrite(exchange, outcome[0]) if rewriter else read_body(exchange)
                            out.write(format_unanswered_line(replace(exchange, body=body), outcome[0].reply.id))
                    for rewriter in rewriters.values():
                        rewriter.forget(batch[-1][0].time - horizon)
            unfinished.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
