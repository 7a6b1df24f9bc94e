"""Markers that the API would refuse with a 400, which a mock accepts."""

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._rules.catalog import finding


def rejections(prompt: Prompt) -> list[Finding]:
    return [
        finding(rule, message, path=path, severity=severity)
        for rule, message, path, severity in prompt.policy.rejections(prompt)
    ]
