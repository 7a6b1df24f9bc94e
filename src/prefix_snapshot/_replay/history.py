"""What the provider adds to a request's messages, or takes out of them, before it looks in the cache."""

from msgspec.structs import replace

from prefix_snapshot._providers.blocks import Block, make_block
from prefix_snapshot._providers.prompt import WEB_TOOLS, Prompt, Section

STORED_HISTORY = "(history on the server)"


def with_stored_history(prompt: Prompt, earlier: Prompt | None) -> Prompt:
    """Put the history that the server holds ahead of the messages. One block stands for its last reply."""
    inherited: list[Block] = []
    for section in earlier.sections if earlier else ():
        if section.name in (STORED_HISTORY, prompt.sections[-1].name):
            inherited += [
                replace(part, markers=()) if part.markers else part for group in section.groups for part in group
            ]
    inherited.append(make_block("assistant", "other", STORED_HISTORY, prompt.previous_response_id or prompt.thread_id))
    history = Section(STORED_HISTORY, [tuple(inherited)], indexed=False)
    head = prompt.sections[:-1]
    if earlier and prompt.inherits_tools_and_system:
        head = [own if own.groups else kept for own, kept in zip(head, earlier.sections, strict=False)]
        if WEB_TOOLS in earlier.settings:
            prompt.settings.setdefault(WEB_TOOLS, earlier.settings[WEB_TOOLS])
    return prompt.with_sections([*head, history, prompt.sections[-1]])


def find_last_question(prompt: Prompt) -> int:
    """Return the index of the last block that the user wrote. A tool result does not count."""
    for index in range(len(prompt.blocks) - 1, prompt.messages_start, -1):
        if prompt.blocks[index].role == "user" and prompt.blocks[index].kind != "result":
            return index
    return prompt.messages_start


def without_thinking(prompt: Prompt, before: int) -> Prompt:
    """Return the prompt without the thinking blocks before a position, as older models render it.

    A thinking block with a marker stays, so that the marker is reported.
    """
    if "thinking" not in prompt.traits:
        return prompt
    position = 0
    sections = []
    for section in prompt.sections:
        groups = []
        for group in section.groups:
            position += len(group)
            if position <= before and any(part.kind == "thinking" for part in group):
                group = tuple(part for part in group if part.kind != "thinking" or part.markers)
            groups.append(group)
        sections.append(section.with_groups(groups))
    return prompt.with_sections(sections)
