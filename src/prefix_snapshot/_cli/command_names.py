"""Names a command's record, and words advice for `run` that was written for pytest."""

import argparse
import os
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from prefix_snapshot._store.naming import slugify
from prefix_snapshot._suite.source_files import CODE_SUFFIXES
from prefix_snapshot._text.credentials import hide_api_keys
from prefix_snapshot._text.secrets import hide_secrets

_PLAIN_WORD = re.compile(r"-{0,2}\w[\w.:-]{0,31}|\./[\w./-]+")
_PLAIN_PATH = re.compile(r"[\w./-]+")
_PYTEST_COMMAND = re.compile(r"\bpytest (--prefix-(?:snapshot|reason).*)$", re.MULTILINE)
_ONLY_FOR_PYTEST = re.compile(r"^.*:\n  pytest --prefix-coverage$| --prefix-probe finds out\.", re.MULTILINE)
_FLAGS = {"--prefix-snapshot-update": "--update", "--prefix-snapshot-prune": "--prune", "--prefix-reason": "--reason"}


def name_after_command(command: Sequence[str], root: Path) -> str:
    """Return a name that is the same on every machine. An option's value is left out, since it may be a secret."""
    program = Path(command[0])
    words = [_spell_script(program, root) if program.suffix in CODE_SUFFIXES else re.sub(r"[\d.]+$", "", program.stem)]
    for previous, word in pairwise(command):
        is_value = previous.startswith("-") and previous not in ("-m", "--")
        if _is_script(word):
            words.append(_spell_script(Path(word), root))
        elif _is_plain(word) and (word.startswith("-") or not is_value):
            words.append(word)
    return slugify(" ".join(words))


def _is_script(word: str) -> bool:
    """A line for `sh -c` may end in a script's name too."""
    return word.endswith(CODE_SUFFIXES) and (bool(_PLAIN_PATH.fullmatch(word)) or os.access(word, os.R_OK))


def _spell_script(script: Path, root: Path) -> str:
    path = script.resolve()
    return path.relative_to(root.resolve()).as_posix() if path.is_relative_to(root.resolve()) else path.name


def _is_plain(word: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(word)) and hide_secrets(hide_api_keys(word)) == word


def reword_advice(text: str, options: argparse.Namespace) -> str:
    """Return a text with `prefix-snapshot run` and its flags in the place of pytest and its flags."""
    start = ["prefix-snapshot", "run", *["--offline"] * options.offline]
    start += ["--name", options.name] if options.name else []
    ending = f" -- {_show_command(options.arguments)}" if options.arguments else ""
    if options.prune and not options.update:
        text = text.replace("--prefix-snapshot-update ", "")
    text = _PYTEST_COMMAND.sub(lambda match: f"{shlex.join(start)} {match[1]}{ending}", text)
    text = re.sub("|".join(_FLAGS), lambda match: _FLAGS[match[0]], _ONLY_FOR_PYTEST.sub("", text))
    return re.sub(r"\b(this|the) test\b", r"\1 command", text)


def _show_command(command: Sequence[str]) -> str:
    """The command is repeated only if no word of it can be a secret."""
    is_harmless = all(
        _is_script(word) or (_is_plain(word) and (word.startswith("-") or previous[:1] != "-"))
        for previous, word in pairwise(command)
    )
    return hide_secrets(hide_api_keys(shlex.join(command))) if is_harmless else "COMMAND"
