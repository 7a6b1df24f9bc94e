"""Lay a request out so that the provider's prompt cache can do its work.

For production code: this package needs the standard library only. No function changes its arguments, though a result
may share unchanged blocks with them. Results are typed loosely, so that they fit each SDK's stable and beta parameters.
"""

from prefix_snapshot.layout._context import append_context, with_dynamic_context
from prefix_snapshot.layout._marking import mark_recent_messages, split_system
from prefix_snapshot.layout._moving import move_variable_text
from prefix_snapshot.layout._repairs import place_markers, set_ttl, sort_tools, trim_in_batches

__all__ = [
    "append_context",
    "mark_recent_messages",
    "move_variable_text",
    "place_markers",
    "set_ttl",
    "sort_tools",
    "split_system",
    "trim_in_batches",
    "with_dynamic_context",
]
