"""What the nodes keep over a respawn, or tell the launch. Like `launching`, it imports no dependency."""

import json
import os
from pathlib import Path
from typing import Any

STATE_FOLDER = "LIDAR_SIM_STATE"  # the variable in which the launch names a folder that lasts as long as it
SENSORS = "sensors"  # in place of a node's name: the values that `announcing` writes


class LiveValues:
    """The settings that were changed while a node ran. Outside a launch nothing is kept."""

    def __init__(self, node_name: str, folder: str = "") -> None:
        folder = folder or os.environ.get(STATE_FOLDER, "")
        self._file = Path(folder, f"{node_name}.json") if folder else None

    def read(self) -> dict[str, Any]:
        return json.loads(self._file.read_text()) if self._file and self._file.is_file() else {}

    def write(self, values: dict[str, Any]) -> None:
        if self._file:
            partial = self._file.with_suffix(f".{os.getpid()}")  # a node may be killed at any moment
            partial.write_text(json.dumps(values))
            partial.replace(self._file)
