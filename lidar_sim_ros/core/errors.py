"""The one exception that means the input is at fault."""

import difflib
import sys
from collections.abc import Iterable

MOST_LISTED = 80


class InputError(ValueError):
    """A bad file, name or value. The message is one line that names the cause."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not one of `known`."""
    names = list(known)
    close = difflib.get_close_matches(name.lower()[:100], names, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    listed = ", ".join(names[:MOST_LISTED]) + ", ..." * (len(names) > MOST_LISTED)
    return InputError(f"unknown {kind} {name!r}: {hint}choose from {listed}")


def missing_package(error: ModuleNotFoundError) -> str:
    """Say which Python lacks what: under ROS it is often not the one that the user installed into."""
    target = {"torch": '".[train]"', "ray": '".[ray]"'}.get(error.name or "", ".")
    return (
        f"{sys.executable} cannot import {error.name}: in the lidar_sim_ros folder, "
        f"run `{sys.executable} -m pip install {target}`"
    )
