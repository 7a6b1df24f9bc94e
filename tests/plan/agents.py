"""Made-up agents in five wire formats, each with the faults that a test asks for."""

from random import Random

from tests.reviewing import prose

MODELS = {
    "anthropic": "claude-sonnet-4-6",
    "chat": "gpt-5.4",
    "responses": "gpt-5.6-sol",
    "converse": "us.anthropic.claude-sonnet-4-6",
    "gemini": "gemini-2.5-flash",
}
RULES = [prose(number, 30) + "." for number in range(70)]


def build(wire_format, system, tools, messages, marks=True, ttl=None):
    """Takes plain texts, and tools as pairs of a name and a description. `marks` puts Claude's usual markers."""
    model, schema = MODELS[wire_format], {"type": "object", "properties": {}}
    roles = [("user", "assistant")[index % 2] for index in range(len(messages))]
    functions = [{"name": name, "description": description, "parameters": schema} for name, description in tools]
    plain = [{"role": role, "content": text} for role, text in zip(roles, messages, strict=True)]
    lifetime = {"ttl": ttl} if ttl else {}
    if wire_format == "chat":
        wrapped = [{"type": "function", "function": function} for function in functions]
        return {"model": model, "tools": wrapped, "messages": [{"role": "system", "content": system}, *plain]}
    if wire_format == "responses":
        flat = [{"type": "function", **function} for function in functions]
        return {"model": model, "tools": flat, "input": [{"role": "developer", "content": system}, *plain]}
    if wire_format == "gemini":
        contents = [
            {"role": each["role"].replace("assistant", "model"), "parts": [{"text": each["content"]}]} for each in plain
        ]
        return {
            "systemInstruction": {"parts": [{"text": system}]},
            "tools": [{"functionDeclarations": functions}],
            "contents": contents,
        }
    if wire_format == "converse":
        point = [{"cachePoint": {"type": "default", **lifetime}}] * marks
        specs = [
            {"toolSpec": {"name": name, "description": text, "inputSchema": {"json": schema}}} for name, text in tools
        ]
        turns = [{"role": each["role"], "content": [{"text": each["content"]}]} for each in plain]
        turns[-1]["content"] += point
        return {"system": [{"text": system}, *point], "toolConfig": {"tools": specs}, "messages": turns}
    marker = {"cache_control": {"type": "ephemeral", **lifetime}} if marks else {}
    plain[-1]["content"] = [{"type": "text", "text": messages[-1], **marker}]
    own = [{"name": name, "description": text, "input_schema": schema} for name, text in tools]
    return {"model": model, "tools": own, "system": [{"type": "text", "text": system, **marker}], "messages": plain}


def url_for(wire_format):
    return {
        "converse": f"https://bedrock-runtime.us-east-1.amazonaws.com/model/{MODELS['converse']}/converse",
        "gemini": f"https://generativelanguage.googleapis.com/v1beta/models/{MODELS['gemini']}:generateContent",
    }.get(wire_format, "")


def traffic(
    wire_format="anthropic",
    *,
    vary=lambda call: [],
    at=35,
    in_tool=False,
    shuffles=False,
    window=0,
    turns=5,
    gap=40,
    question=40,
    name="shop",
    conversations=8,
    **options,
):
    """`vary` takes a call's `time`, `customer` and `turn`, and gives the lines to put in the prompt."""
    random, lines = Random(1), []
    for customer in range(conversations):
        history, tools = [], [(f"tool_{number}", prose(100 + number, 40)) for number in range(4)]
        if shuffles:
            random.shuffle(tools)
        for turn in range(turns):
            time = 1_797_336_000 + 50 * customer + gap * turn
            history += [prose(repr((name, customer, turn)), question)]
            varying = vary({"time": time, "customer": prose(customer, 3), "turn": turn})
            system = [f"You are the {name} agent.", *RULES[:at], *([] if in_tool else varying), *RULES[at:]]
            described = [(tools[0][0], "\n".join([tools[0][1], *varying * in_tool])), *tools[1:]]
            body = build(wire_format, "\n".join(system), described, history[-window:], **options)
            lines.append({"time": time, "url": url_for(wire_format), "request": body})
            history += [prose(repr((customer, turn, "reply")), 200)]
    return sorted(lines, key=lambda line: line["time"])


def clock(call):
    return [f"Time: {call['time']}"]
