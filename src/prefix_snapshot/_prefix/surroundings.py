"""The values that this machine and this day give to things that prompts mention, in their usual spellings."""

import getpass
import os
import platform
import re
import socket
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from tempfile import gettempdir

DAY_KINDS = frozenset({"date", "weekday", "time_zone"})
PYTEST_FOLDER = "tmp_path"
FOLDER_NAME = "folder_name"
TEMPORARY_KINDS = frozenset({PYTEST_FOLDER, "temporary"})
PATH_KINDS = TEMPORARY_KINDS | {"checkout", "working_folder", "home", "environment", "packages", "interpreter"}

DESCRIPTIONS = {
    "checkout": "the path of the project's folder",
    "working_folder": "the path of the working folder",
    FOLDER_NAME: "the name of the project's folder",
    "home": "the path of the home folder",
    "environment": "the path of the virtual environment",
    "packages": "the path of the installed packages",
    "interpreter": "the path of the Python interpreter",
    "temporary": "a temporary path",
    PYTEST_FOLDER: "pytest's temporary folder",
    "user": "the user's name",
    "host": "the host's name",
    "shell": "the user's shell",
    "system": "the operating system",
    "architecture": "the processor's architecture",
    "python": "the Python version",
    "date": "today's date",
    "weekday": "the weekday",
    "time_zone": "the time zone",
}

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

# A test may pin one of these values, which is then a local value on some machines and a constant on others.
LOOKALIKES = {
    "user": r"root|user|admin|runner|ubuntu|app|dev|test|agent",
    "host": r"localhost",
    "shell": r"(?:/usr)?(?:/bin/)?(?:ba|z|fi|da)?sh",
    "system": r"[Ll]inux|[Dd]arwin|macOS|Windows|win32|posix|[Uu]buntu|[Dd]ebian",
    "architecture": r"x86_64|arm64|aarch64|AMD64",
    "python": r"3\.\d\d(?:\.\d+)?",
    "date": r"\d{4}-\d\d-\d\d",
    "weekday": "|".join(_WEEKDAYS),
    "time_zone": r"UTC|GMT|[A-Z][a-z]+/[A-Z][A-Za-z_]+",
}


class Surroundings:
    """Made at the start of a run, before a test can fake the clock, the platform or the environment."""

    def __init__(self, checkout: Path, pytest_folder: Path | None = None) -> None:
        self._started, self._elapsed_at_start = time.time(), os.times().elapsed
        self._machine = {value: kind for kind, value in reversed([*_list_machine_values(checkout)]) if len(value) > 1}
        self.folder_names = {checkout.name, checkout.resolve().name, Path.cwd().name}
        own_root = "|".join(map(re.escape, sorted(_spell_path(Path(gettempdir())), key=len, reverse=True)))
        # Code may name /tmp although the temporary folder is another, which may also lie inside /tmp.
        roots = rf"{own_root}|(?!(?:{own_root})(?![\w-]))/tmp"
        given = "".join(f"|{re.escape(folder)}" for folder in (_spell_path(pytest_folder) if pytest_folder else ()))
        moved = "".join(f"{re.escape(root)}|" for root in filter(None, [os.environ.get("PYTEST_DEBUG_TEMPROOT")]))
        sep = r"[\\/]+"
        self.patterns = {
            PYTEST_FOLDER: (
                rf"(?:(?:{moved}{roots}){sep}pytest-of-[^\\/\s]+{sep}pytest-\d+{given})"
                rf"(?:{sep}popen-gw\d+)?(?:{sep}[\w.-]*\d(?![\w-]))?"
            ),
            # `tempfile` puts eight random characters into a name, and other code a number.
            "temporary": rf"(?:{roots})(?:{sep}(?=[\w.-]*(?:[a-z0-9_]{{8}}|\d))[\w.-]*[\w-])?",
            "system": r"(?:Linux|macOS|Darwin|Windows)-\d[\w.+-]*\w",
        }
        """Regular expressions for the values that cannot be listed."""

    @property
    def utc_hour(self) -> int:
        """Return the real hour since 1970. Libraries that freeze the clock leave `os.times` alone."""
        return int(self._started + os.times().elapsed - self._elapsed_at_start) // 3600

    def list_values(self) -> dict[str, str]:
        """Return the kind of each value. Today is any day that it is, or just was, in some time zone."""
        now = datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(hours=self.utc_hour)
        days = {(now + timedelta(hours=offset)).date() for offset in (-13, 0, 14)}
        return {value: kind for day in days for kind, value in _spell_day(day)} | self._machine


def _list_machine_values(checkout: Path) -> Iterator[tuple[str, str]]:
    """Yield pairs of a kind and a value. If one value has two kinds, the first counts."""
    home, working_folder = Path.home(), Path.cwd()
    folders = {"checkout": checkout, "home": home, "working_folder": working_folder}
    if sys.prefix != sys.base_prefix:
        folders["environment"] = Path(sys.prefix)
    folders |= {"packages": Path(sysconfig.get_path("purelib")), "interpreter": Path(sys.executable)}
    for kind, folder in folders.items():
        yield from ((kind, spelling) for spelling in _spell_path(folder) if len(folder.parts) > 1)
        # Claude Code names a project's own folder after the project's path, as in "-home-ada-shop".
        if folder in (checkout, working_folder) and len(folder.parts) > 2:
            yield kind, re.sub(r"[^A-Za-z0-9]", "-", str(folder.resolve()))
        if folder != home and folder.is_relative_to(home):
            yield kind, f"~/{folder.relative_to(home).as_posix()}"

    for find_user in getpass.getuser, os.getlogin:
        with suppress(OSError, KeyError):
            yield "user", find_user()
    for host in socket.gethostname(), platform.node():
        yield from (("host", host), ("host", host.partition(".")[0]))
    shell = os.environ.get("SHELL") or os.environ.get("COMSPEC") or ""
    yield from (("shell", shell), ("shell", Path(shell).name))
    yield from (("system", name) for name in _spell_system())
    yield "architecture", platform.machine()
    for version in sys.version, platform.python_version(), "{}.{}".format(*sys.version_info):
        yield "python", version
    yield from (("time_zone", name) for name in _spell_time_zone())


def _spell_path(path: Path) -> set[str]:
    """In JSON, the backslashes of a Windows path are doubled."""
    forms = {path, path.resolve()}
    return {spelling for form in forms for spelling in (str(form), form.as_posix(), str(form).replace("\\", "\\\\"))}


def _spell_system() -> Iterator[str]:
    system = platform.system()
    yield from (system, system.lower(), sys.platform, platform.version())
    # On Windows the release is a bare number, such as 11.
    yield from (f"{system} {platform.release()}", platform.release() if "." in platform.release() else "")
    if mac_version := platform.mac_ver()[0]:
        yield from ("macOS", f"macOS {mac_version}")
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        yield release["PRETTY_NAME"]
        for name in release["NAME"], release["ID"], release["ID"].capitalize():
            yield from (name, f"{name} {release.get('VERSION_ID', '')}".strip())


def _spell_time_zone() -> Iterator[str]:
    yield from (*time.tzname, os.environ.get("TZ", "").lstrip(":"))
    yield os.path.realpath("/etc/localtime").partition("zoneinfo/")[2]
    offset = time.strftime("%z")
    for spelling in offset, f"{offset[:3]}:{offset[3:]}":
        yield from (spelling, f"UTC{spelling}", f"GMT{spelling}")


def _spell_day(day: date) -> Iterator[tuple[str, str]]:
    year, month_name = day.year, _MONTHS[day.month - 1]
    ordinal = "th" if 10 < day.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    yield "date", f"{year}{day.month:02}{day.day:02}"
    for month, number in (str(day.month), str(day.day)), (f"{day.month:02}", f"{day.day:02}"):
        for sign in "-/.":
            for order in (year, month, number), (number, month, year), (month, number, year):
                yield "date", sign.join(map(str, order))
        yield from (("date", f"{month}/{number}/{year % 100}"), ("date", f"{number}/{month}/{year % 100}"))
        yield from (("date", f"{year}년 {month}월 {number}일"), ("date", f"{year}年{month}月{number}日"))
        yield "date", f"{year}. {month}. {number}"
        for name in month_name, month_name[:3]:
            for spelled in number, f"{number}{ordinal}":
                yield from (("date", f"{name} {spelled}, {year}"), ("date", f"{name} {spelled} {year}"))
                yield from (("date", f"{spelled} {name} {year}"), ("date", f"{spelled} {name}, {year}"))
            yield from (("date", f"{number}-{name}-{year}"), ("date", f"{name} {year}"))
    index = day.weekday()
    korean, japanese, chinese = "월화수목금토일"[index], "月火水木金土日"[index], "一二三四五六日"[index]
    for weekday in _WEEKDAYS[index], _WEEKDAYS[index][:3], f"{korean}요일", f"{japanese}曜日", f"星期{chinese}":
        yield "weekday", weekday
