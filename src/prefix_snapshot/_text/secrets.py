"""Secrets that are recognised by their value in the environment, such as that of `DB_PASSWORD`.

They are kept for the whole process, because every place that shows or stores text has to hide them.
"""

import json
import os
import re
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

# Imported by name, so that a test's `patch("subprocess.Popen")` sees no call of ours.
from subprocess import DEVNULL, PIPE, Popen
from urllib.parse import quote

SECRET = "<secret>"
"""It holds no hash and no name, since a laptop and CI have different secrets."""
_MIN_LENGTH = 8
_SECRET_NAME = re.compile(
    r"PASSWORD|PASSWD|PASSPHRASE|SECRET|APIKEY|CREDENTIAL|CONNECTION_?STRING|(?:\A|_)(?:PASS|KEY|TOKEN|AUTH|DSN|PAT)(?:_|\Z)|_PWD\Z"
)
_ABOUT_A_SECRET = re.compile(r"_(?:FILE|PATH|DIR|URL|HOST|NAME|SOCK|TYPE|ENV|LIMIT|BUDGET|HEADER|METHOD|MODE|MODEL)\Z")
_ENVIRONMENT_AT_IMPORT = dict(os.environ)

_spellings: dict[str, str] = {}
"""The value behind each way to spell a secret."""
_folder = [Path.cwd()]


def use_project(root: Path) -> None:
    """Forget all secrets but those of the present environment, and ask this folder's git which values are public."""
    _folder[0] = root
    _spellings.clear()
    _is_committed.cache_clear()
    note_secrets()


def note_secrets() -> None:
    """Add the secrets that the environment holds now. An application may load them at any time."""
    for name in [name for name in os.environ if _names_secret(name)]:
        if (value := os.environ.get(name, "").strip()) and value not in _spellings:
            _spellings.update(dict.fromkeys((value, json.dumps(value)[1:-1], quote(value, safe="")), value))


def hide_secrets(text: str) -> str:
    for spelling, value in _list_present(text):
        if len(value) >= _MIN_LENGTH and not _is_committed(value):
            text = text.replace(spelling, SECRET)
    return text


def hide_stand_ins_too(text: str) -> str:
    """Also hide the short or committed values of such variables, which CI may have where a laptop has a secret."""
    for spelling, _ in _list_present(text):
        text = re.sub(rf"{re.escape(spelling)}(?!\w)", SECRET, text)
    return text


def _list_present(text: str) -> list[tuple[str, str]]:
    present = [(spelling, value) for spelling, value in _spellings.copy().items() if spelling in text]
    return sorted(present, key=lambda pair: -len(pair[0]))


@lru_cache(maxsize=4096)
def _names_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper())) and not _ABOUT_A_SECRET.search(name.upper())


@cache
def _is_committed(value: str) -> bool:
    """Whether a file that git tracks holds the value, as with `postgres`. A store that leaked it does not count."""
    command = ["git", "grep", "--quiet", "--fixed-strings", "-f", "-", "--", ":/", ":(top,exclude)*.prefixsnap"]
    # The value goes through a pipe, because other accounts can read a command line.
    with (
        suppress(OSError),
        Popen(command, cwd=_folder[0], env=_ENVIRONMENT_AT_IMPORT, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL) as git,
    ):
        git.communicate(os.fsencode(max(value.splitlines(), key=len)))
        return git.returncode == 0
    return False


note_secrets()
