"""How many public worlds load whole: `python -m benchmarks.worlds CLONE...`."""

import argparse
import logging
import re
from collections import defaultdict
from logging.handlers import BufferingHandler
from pathlib import Path

from benchmarks.tables import table
from lidar_sim_ros import InputError, Scene

WHOLE = "whole"
ABSENT = "absent"


def is_world(file: Path) -> bool:
    if "test" in file.parts or file.name == "model.sdf":
        return False
    in_worlds = "worlds" in file.parts[-3:-1]
    return bool(re.search(r"\.(world|sdf)(\.xacro)?$" if in_worlds else r"\.world(\.xacro)?$", file.name))


def outcome(file: Path) -> str:
    """WHOLE; ABSENT if a model or a mesh is not at hand; or else the warning or the error."""
    warnings = BufferingHandler(10**6)
    logger = logging.getLogger("lidar_sim_ros")
    logger.handlers = [warnings]
    try:
        Scene.load(file)
    except InputError as error:
        return ABSENT if re.search("cannot find|no such file", str(error)) else str(error).split(": ", 1)[1]
    return warnings.buffer[0].getMessage().split(": ", 1)[1] if warnings.buffer else WHOLE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+", help="folders that hold Gazebo worlds")
    rows = []
    faults = []
    for clone in parser.parse_args().clones:
        names = defaultdict(list)
        for file in sorted(clone.rglob("*")):
            if file.is_file() and is_world(file.relative_to(clone)):
                names[outcome(file)].append(file.name.partition(".")[0])
        absent = names.pop(ABSENT, [])
        tried = sum(map(len, names.values()))
        whole = names.pop(WHOLE, [])
        rows.append([f"`{clone.name}`", f"{len(whole)} of {tried}", str(len(absent)), ", ".join(whole)])
        faults += [[f"`{clone.name}`", ", ".join(worlds), cause] for cause, worlds in names.items()]
    table("Worlds", ["Repository", "Whole", "Not at hand", "Those that load whole"], rows)
    table("The others", ["Repository", "Worlds", "Cause"], faults)


if __name__ == "__main__":
    main()
