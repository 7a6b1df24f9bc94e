"""Decides which of a watched call's texts is its prompt, by what the project's files spell out."""

import re

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._prefix.prefix import FILLED_IN
from prefix_snapshot._suite.project import Project

_PROMPT_NAME = re.compile(r"prompt|template|instruction|rules|policy", re.IGNORECASE)
_INPUT_NAME = re.compile(r"doc|text|content|input|data|question|query|user|message|article|file|task", re.IGNORECASE)

UNKNOWN_PROMPT = (
    "a watched call was not recorded: it has several texts, and neither their names nor the project's files tell which "
    "is the prompt. Name that parameter `system`, or watch the function that builds it"
)


def settle_prompt(exchange: Exchange, project: Project) -> bool:
    """Leave only the prompt in the exchange's system text. Return False if nothing shows which text that is."""
    assert isinstance(exchange.body, dict)
    system = exchange.body["messages"][0]
    texts = [part["text"] for part in system["content"]]
    candidates = [
        *zip(exchange.candidate_names, texts, project.product_text.keep_spelled_out(tuple(texts)), strict=True)
    ]
    from_project = [
        (name, text, spelled) for name, text, spelled in candidates if spelled.replace(FILLED_IN, "").strip()
    ]
    # A file of the project may also be a sample input.
    chosen = [each for each in from_project if not _INPUT_NAME.search(each[0])] or from_project[:1]
    if not chosen:
        chosen = [each for each in candidates if _PROMPT_NAME.search(each[0]) and not _INPUT_NAME.search(each[0])]
        if len(chosen) != 1 or not all(_INPUT_NAME.search(each[0]) for each in candidates if each not in chosen):
            return False
    # The first text is the prompt. A later one may hold a question, so only the project's own words count.
    later = [spelled for _, text, spelled in chosen[1:] if "test" not in project.sources.list_roles(text)]
    parts = [chosen[0][1], *later]
    system["content"] = [{"type": "text", "text": text} for text in parts]
    exchange.candidate_names = ()
    return True
