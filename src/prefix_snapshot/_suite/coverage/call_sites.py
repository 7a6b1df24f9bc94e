"""The LLM calls in the project's source, and the requests that went through each."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from prefix_snapshot._report.model import CallSite
from prefix_snapshot._suite.coverage.files import syntax_tree
from prefix_snapshot._suite.source_files import is_test_file

Line = tuple[str, int]

_MODEL_CALL = re.compile(
    r"(\bmessages(\.batches)?|\bcompletions|\bresponses)(\.with_\w+_response)?\.(create|stream|parse|tool_runner)$"
    r"|^litellm\.(\w+\.)*a?(completion|responses)$"
    r"|\.(converse|converse_stream|invoke_model|invoke_model_with_response_stream|generate_content\w*)$"
    r"|(?i:llm|model|chain)\w*(\(\)|\.(bind\w*|with_\w+)\(\))*\.a?(invoke|stream|batch)$"
)
_AGENT_RUN = re.compile(r"(\bRunner|(?i:agent))\.run(_sync|_stream|_streamed)?$")
_FRAMEWORK = re.compile(rb"^\s*(from|import) (pydantic_ai|agents)\b", re.MULTILINE)
_SIGN = re.compile(rb"messages|completion|responses|converse|invoke|stream|batch|generate_content|\.run")


class CallStack(NamedTuple):
    """The lines through which some requests were sent."""

    stack: Sequence[Line]
    """Innermost first."""
    waiting: Sequence[Line]
    """The lines at which other tasks were waiting, because an agent's run calls the model from a task of its own."""
    requests: int


class _ModelCall(NamedTuple):
    lines: range
    is_agent_run: bool


def call_sites(files: dict[str, bytes], call_stacks: Iterable[CallStack]) -> list[CallSite]:
    calls = {name: list(_find_model_calls(source)) for name, source in files.items() if name.endswith(".py")}
    counts = Counter({(name, call.lines[0]): 0 for name in calls if not is_test_file(name) for call in calls[name]})

    def at(lines: Iterable[Line]) -> list[tuple[Line, _ModelCall]]:
        return [
            ((name, call.lines[0]), call) for name, line in lines for call in calls.get(name, ()) if line in call.lines
        ]

    for stack, waiting, requests in call_stacks:
        sites = {site for site, _ in at(stack)} or {site for site, call in at(waiting) if call.is_agent_run}
        # A call that no pattern knows shows when it is made.
        made = [line for line in stack if not is_test_file(line[0])] or stack
        for site in {site for site in sites if not is_test_file(site[0])} or made[:1]:
            counts[site] += requests
    return [CallSite(name, line, requests) for (name, line), requests in sorted(counts.items())]


def _find_model_calls(source: bytes) -> Iterator[_ModelCall]:
    nodes = list(ast.walk(syntax_tree(source))) if _SIGN.search(source) else []
    imported = {
        alias.asname or alias.name: f"{node.module}.{alias.name}"
        for node in nodes
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    has_agents = bool(_FRAMEWORK.search(source))
    for node in nodes:
        if isinstance(node, ast.Call):
            name, lines = _dotted(node.func), range(node.lineno, (node.end_lineno or node.lineno) + 1)
            if _MODEL_CALL.search(imported.get(name, name)) and not _is_text_message(node):
                yield _ModelCall(lines, is_agent_run=False)
            elif has_agents and _AGENT_RUN.search(name):
                yield _ModelCall(lines, is_agent_run=True)


def _is_text_message(call: ast.Call) -> bool:
    """Mail and SMS clients have a `messages.create` too."""
    return any(keyword.arg in ("to", "from_", "thread_id") for keyword in call.keywords)


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return f"{_dotted(node.func)}()" if isinstance(node, ast.Call) else getattr(node, "id", "")
