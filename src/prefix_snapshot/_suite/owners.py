"""The spelling of owner ids. An owner is what a request is stored under: a test, its teardown, a fixture or a command.

tests/test_chat.py::test_reply
tests/test_chat.py::test_reply <teardown>
tests/conftest.py::<fixture agent>
app/agent.py::<fixture (import)>
<run node-agent-mjs>
"""

_COMMAND_START = "<run "
TEARDOWN_SUFFIX = " <teardown>"
FIXTURE_SEPARATOR = "::<fixture "
IMPORT_SUFFIX = f"{FIXTURE_SEPARATOR}(import)>"
"""A module that sends a request while it is imported is like a fixture: it runs once, for whichever test needs it."""


def parse_fixture_name(owner: str) -> str | None:
    """Return the name in a fixture's id, or None if the owner is a test or a teardown."""
    _, is_fixture, rest = owner.partition(FIXTURE_SEPARATOR)
    return rest.partition(">")[0] if is_fixture else None


def make_command_owner(name: str) -> str:
    return f"{_COMMAND_START}{name}>"


def parse_command_name(owner: str) -> str | None:
    """Return the name of a record that `prefix-snapshot run` made, or None if pytest made the record."""
    return owner.removeprefix(_COMMAND_START).removesuffix(">") if owner.startswith(_COMMAND_START) else None
