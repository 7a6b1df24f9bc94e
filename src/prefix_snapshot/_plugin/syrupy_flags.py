"""Lets a conftest define a flag that syrupy has too, such as `--snapshot-update`.

Installing this plugin installs syrupy, and pytest refuses to start with two flags of one name. The project's flag
wins, and syrupy's is renamed: `--snapshot-update` becomes `--syrupy-snapshot-update`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import pytest


def yield_syrupy_flags(parser: pytest.Parser) -> Callable[[], None]:
    """Call it once the installed plugins have added their flags. Returns a function that undoes it."""
    syrupy_groups = [group for group in parser._groups if group.name == "syrupy"]
    add_option = pytest.OptionGroup.addoption

    @wraps(add_option)
    def add_option_first(group: pytest.OptionGroup, *flags: str, **attributes: Any) -> None:
        for syrupy_group in syrupy_groups if group.parser is parser and group not in syrupy_groups else ():
            for option in syrupy_group.options:
                for flag in set(flags).intersection(option.names()):
                    _rename(option, flag, f"--syrupy-{flag.lstrip('-')}")
        add_option(group, *flags, **attributes)

    patch = pytest.MonkeyPatch()
    patch.setattr(pytest.OptionGroup, "addoption", add_option_first)
    return patch.undo


def _rename(option: Any, flag: str, new_flag: str) -> None:
    """pytest 9 hands an option to argparse at once, and pytest 8 only when it parses the command line."""
    action = getattr(option, "_action", None)
    flags = action.option_strings if action else option._long_opts
    flags[flags.index(flag)] = new_flag
    if action:
        actions = action.container._option_string_actions
        actions[new_flag] = actions.pop(flag)
