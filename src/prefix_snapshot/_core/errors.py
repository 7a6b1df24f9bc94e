"""The one error that users see as a message instead of a traceback."""

from importlib.util import find_spec


class InputError(ValueError):
    """A file, option or repository cannot be used. The message names it and says what to do."""


def require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise InputError(f'{purpose} needs the "{extra}" extra: pip install "pytest-prefix-snapshot[{extra}]"')


def parse_choice(value: object, choices: tuple[str, ...], where: str) -> str:
    if (chosen := str(value).strip().lower()) not in choices:
        raise InputError(f"{where} must be {' or '.join(choices)}, not {value!r}")
    return chosen
