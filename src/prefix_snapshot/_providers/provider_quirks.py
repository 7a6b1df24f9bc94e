"""Applies the rules of the model's provider to a prompt, whichever wire format the prompt came in."""

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import anthropic, rendering
from prefix_snapshot._providers.json_values import as_list, as_object
from prefix_snapshot._providers.marker_policy import NoCachePolicy
from prefix_snapshot._providers.openai_shared import with_caching
from prefix_snapshot._providers.policy import MARKER_LIMIT, Policy, adapt_policy
from prefix_snapshot._providers.prompt import MESSAGES, SYSTEM, Prompt
from prefix_snapshot._providers.routes import Route
from prefix_snapshot._providers.settings import Setting, setting

_OPENAI_FORMATS = ("chat", "responses")
_THINKING_SWITCHES = frozenset({"reasoning", "context_management", "thinking", "chat_template_kwargs"})
_GATEWAY_MARKER_SECONDS = 300.0


def apply_provider_rules(prompt: Prompt, body: Json, route: Route) -> Prompt:
    if "additionalModelRequestFields" in body:
        body = body | as_object(body["additionalModelRequestFields"])
    if prompt.policy.provider == "anthropic":
        _apply_claude_rules(prompt, body, route)
    else:
        _apply_other_rules(prompt, body, route)
    if prompt.policy.provider == "openai" and prompt.wire_format not in _OPENAI_FORMATS:
        prompt.settings.pop("tool_choice", None)
        prompt = with_caching(rendering.with_message_ends(prompt), body)
    if prompt.previous_response_id and prompt.wire_format == "anthropic":
        prompt.inherits_tools_and_system = True
    if "thinking" in prompt.traits or prompt.policy.provider == "deepseek" or not _THINKING_SWITCHES.isdisjoint(body):
        prompt.policy = adapt_policy(prompt.policy, drops_old_thinking=_drops_old_thinking(prompt, body))
    if _caches_nothing(prompt, body, route):
        prompt.policy = adapt_policy(prompt.policy, NoCachePolicy)
    elif len(prompt.marker_positions) > MARKER_LIMIT and not prompt.policy.limits_markers(prompt):
        prompt.policy = adapt_policy(prompt.policy, markers_used=MARKER_LIMIT)
    return rendering.render_as_provider(prompt, body)


def _apply_claude_rules(prompt: Prompt, body: Json, route: Route) -> None:
    if "thinking" in body or (prompt.policy.binds_thinking and prompt.wire_format == "chat"):
        prompt.policy = adapt_policy(prompt.policy, binds_thinking=_binds_thinking(prompt, body))
    added: dict[str, Setting] = {}
    if prompt.wire_format in _OPENAI_FORMATS:
        added = _read_gateway_settings(body, prompt.policy)
    elif "outputConfig" in body:
        added = anthropic.model_settings({"output_config": body["outputConfig"]}, prompt.policy)
    for name, value in added.items():
        prompt.settings.setdefault(name, value)
    if added:
        prompt.count_tokens()


def _read_gateway_settings(body: Json, policy: Policy) -> dict[str, Setting]:
    """Return the fields of an OpenAI format that a gateway turns into Claude's own settings."""
    settings = anthropic.model_settings(body, policy)
    setting(settings, "reasoning.max_tokens", as_object(body.get("reasoning")).get("max_tokens"), MESSAGES)
    setting(settings, "speed", body.get("speed"), SYSTEM, default="standard")
    setting(settings, "web_search_options", "web_search_options" in body, SYSTEM, default=False)
    if body.get("tools"):
        choice = body.get("tool_choice")
        if isinstance(choice, dict):
            choice = as_object(choice.get("function")).get("name") or choice.get("name") or choice.get("type")
        setting(settings, "tool_choice", "required" if choice == "any" else choice, MESSAGES, default="auto")
        setting(settings, "parallel_tool_calls", body.get("parallel_tool_calls"), MESSAGES, default=True)
    return settings


def _binds_thinking(prompt: Prompt, body: Json) -> bool:
    behaviour = as_object(as_object(body.get("thinking")).get("block_binding")).get("prefix_mismatch_behavior")
    binds = prompt.policy.can_bind_thinking and behaviour == "error" if behaviour else prompt.policy.binds_thinking
    if binds and prompt.wire_format == "chat" and "thinking" in prompt.traits:
        # A gateway can replay only the thinking that comes back with its signature.
        messages = map(as_object, as_list(body["messages"]))
        return any(message.get("thinking_blocks") or message.get("reasoning_details") for message in messages)
    return binds


def _apply_other_rules(prompt: Prompt, body: Json, route: Route) -> None:
    policy = prompt.policy
    if key := body.get("cache_salt") or (policy.provider == "deepseek" and _user_id(body)):
        prompt.cache_key = str(key)
    if policy.provider == "google" and prompt.marker_positions and route.platform == "openrouter":
        prompt.lifetime = _GATEWAY_MARKER_SECONDS
    if policy.needs_markers and policy.assumed_rules and "qwen" in prompt.model.lower():
        prompt.policy = adapt_policy(policy, minimum=1024, assumed_rules=None)
    if effort := as_object(body.get("outputConfig")).get("effort"):
        how = {"severity": "error" if policy.provider == "openai" else "warning"}
        setting(prompt.settings, "outputConfig.effort", effort, MESSAGES, may_be_default=effort == "medium", **how)
    if prompt.wire_format == "anthropic" and not policy.has_breakpoints and policy.provider != "openai":
        # Only for Claude is it documented what a change of these settings costs.
        prompt.settings = {name: value._replace(severity="warning") for name, value in prompt.settings.items()}


def _user_id(body: Json) -> object:
    return body.get("user_id") or as_object(body.get("metadata")).get("user_id")


def _drops_old_thinking(prompt: Prompt, body: Json) -> bool:
    """Whether earlier thinking is dropped. That is the model's default, unless the request says otherwise."""
    policy = prompt.policy
    if policy.provider == "deepseek":
        return not prompt.system_start
    if policy.provider == "openai":
        context = as_object(body.get("reasoning")).get("context")
        return context == "current_turn" if context in ("current_turn", "all_turns") else policy.drops_old_thinking
    for edit in map(as_object, as_list(as_object(body.get("context_management")).get("edits"))):
        if str(edit.get("type")).startswith("clear_thinking") and (keep := edit.get("keep")):
            turns = as_object(keep).get("value")
            return isinstance(turns, int) and turns < _count_questions(prompt)
    glm = as_object(body.get("chat_template_kwargs")) | as_object(body.get("thinking"))
    return bool(glm.get("clear_thinking", policy.drops_old_thinking))


def _count_questions(prompt: Prompt) -> int:
    messages = prompt.sections[-1].groups
    return sum(any(block.role == "user" and block.kind != "result" for block in group) for group in messages)


def _caches_nothing(prompt: Prompt, body: Json, route: Route) -> bool:
    if prompt.policy.provider == "google":
        return as_object(body.get("cache_control")).get("mode") == "off"
    return prompt.wire_format == "chat" and "//api.anthropic.com/" in route.url
