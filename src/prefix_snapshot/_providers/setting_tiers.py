"""What a setting invalidates, for a stored prefix, which keeps only the setting's name and value."""

from prefix_snapshot._providers.prompt import MESSAGES, SYSTEM, TOOLS, WEB_TOOLS

_LATER_TIERS = {
    **dict.fromkeys(("container.skills", "output_config.format", "outputConfig.textFormat", "speed"), SYSTEM),
    **dict.fromkeys((WEB_TOOLS, "web_search_options"), SYSTEM),
    **dict.fromkeys(("outputConfig.effort", "reasoning.max_tokens"), MESSAGES),
    **dict.fromkeys(("context_management", "output_config.effort", "output_config.task_budget"), MESSAGES),
    **dict.fromkeys(("thinking", "tool_choice", "toolConfig.toolChoice"), MESSAGES),
}


def first_invalidated_tier(setting: str) -> int:
    return _LATER_TIERS.get(setting, TOOLS)
