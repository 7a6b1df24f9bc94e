"""What the probe changes around a run, and how."""

import os
import platform
import socket
import time
from collections.abc import Mapping
from typing import Any

Factors = Mapping[str, Any]
"""A value for some of the factors."""

_HOUR, _DAY = 3600, 86400
# Two, since one other hash seed often leaves a small set in its order. Neither shift is a whole number of weeks.
ALTERNATIVES: tuple[Factors, ...] = (
    {
        "date": 397 * _DAY + 7 * _HOUR + 793,
        "hash seed": "1",
        "time zone": "Pacific/Kiritimati",
        "user": "probe-user",
        "host name": "probe-host",
    },
    {
        "date": 44 * _DAY + 14 * _HOUR + 1597,
        "hash seed": "2",
        "time zone": "America/Adak",
        "user": "other-user",
        "host name": "other-host",
    },
)


def build_environment(factors: Factors) -> dict[str, str]:
    """Return the environment variables for a run. The hash seed is pinned unless it is the factor that changes."""
    present = os.environ.get("PYTHONHASHSEED", "")
    variables = {"PYTHONHASHSEED": factors.get("hash seed", present if present.isdecimal() else "0")}
    for factor, names in (
        ("time zone", ("TZ",)),
        ("user", ("LOGNAME", "USER", "LNAME", "USERNAME")),
        ("host name", ("HOSTNAME", "COMPUTERNAME")),
    ):
        variables |= dict.fromkeys(names, factors[factor]) if factor in factors else {}
    return variables


def apply_in_process(factors: Factors) -> None:
    """Change what no environment variable reaches. The process ends with the run, so nothing is undone."""
    if "date" in factors:
        import time_machine

        time_machine.travel(time.time() + factors["date"], tick=True).start()
    if user := factors.get("user"):
        os.getlogin = lambda: user
    if host := factors.get("host name"):
        socket.gethostname = platform.node = lambda: host
        socket.getfqdn = lambda name="": name or host
        system = platform.uname()._replace(node=host)
        platform.uname = lambda: system
        if hasattr(os, "uname"):
            kernel, _, *rest = os.uname()
            os.uname = lambda: os.uname_result((kernel, host, *rest))
