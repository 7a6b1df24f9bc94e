"""`prefix-snapshot explain`."""

from textwrap import indent

from prefix_snapshot._rules.catalog import RULES, parse_rule_id


def explain(spelling: str | None) -> str:
    if spelling is None:
        width = max(map(len, RULES)) + 2
        return "\n".join(f"{name:<{width}}{rule.severity:<9}{rule.when}" for name, rule in RULES.items())
    name = parse_rule_id(spelling, "explain")
    rule = RULES[name]
    sections = {"When": rule.when, "Why": rule.why, "Fix": rule.fix, "Provider docs": "\n".join(rule.references)}
    paragraphs = [f"{title}:\n{indent(body, '  ')}" for title, body in sections.items() if body]
    return "\n\n".join([f"{name} ({rule.severity} by default)", *paragraphs])
