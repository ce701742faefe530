"""`ros2 bag record` in a launch. Like `launching`, it imports none of our dependencies."""

import asyncio
import shutil
import signal
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

import yaml
from launch import Action, LaunchContext
from launch.actions import ExecuteProcess, OpaqueCoroutine
from launch.events import matches_action
from launch.events.process import SignalProcess
from launch.logging import get_logger

from lidar_sim_ros.nodes.launching import PACKAGE, Launch, stop_all

LARGE = "points2", "range_image", "intensity_image"  # beside a sensor's cloud
OF_A_SENSOR = "ground_truth/boxes", "ground_truth/box_markers"
OF_A_ROBOT = "imu", "ground_truth/odom", "odom", "joint_states", "contacts"
CLOUD_QUEUE = 200  # messages: 20 s of each kind
SMALL_QUEUE = 4000
RESERVE_MB = 200  # on a full disk rosbag2 drops messages without a word, and leaves a bag that does not open


def recorder(launch: Launch) -> Action:
    folder = Path(launch.given["record"]).expanduser().absolute()
    if folder.exists():
        raise RuntimeError(f"record: {folder} exists; choose a new folder")
    if _is_full(folder):
        raise RuntimeError(f"record: the disk of {folder} has less than {RESERVE_MB} MB free")
    return launch.once_sensors_are_known(lambda found: _processes(launch, folder, found))


def _processes(launch: Launch, folder: Path, found: dict[str, Any]) -> list[Action]:
    profiles = _profiles(launch, found) | {"/tf": _qos(SMALL_QUEUE)}
    topics = [*profiles, "/tf_static", str(PurePosixPath("/", launch.namespace, "robot_markers"))]
    scratch = tempfile.TemporaryDirectory()
    qos = Path(scratch.name, "qos.yaml")
    qos.write_text(yaml.safe_dump(profiles))

    def after_exit(event: Any, context: LaunchContext) -> list[Action]:
        scratch.cleanup()
        if not folder.is_dir():
            return stop_all(event, context)
        metadata = folder / "metadata.yaml"
        if not context.is_shutdown:
            cause = ", as the disk is nearly full" if _is_full(folder) else ""
            mend = "" if metadata.is_file() else f" Mend the bag with `ros2 bag reindex {folder}`."
            get_logger(PACKAGE).error(f"RECORDING HAS STOPPED{cause}. The simulator runs on.{mend}")
        elif metadata.is_file() and "\n  message_count: 0\n" in metadata.read_text():
            shutil.rmtree(folder)  # or it would block the launch that mends a mistake
        return []

    async def watch_disk(context: LaunchContext) -> None:
        try:
            while not _is_full(folder):
                await asyncio.sleep(0.5)
        except asyncio.CancelledError:  # at shutdown; launch would quit on it and orphan its processes
            return
        await context.emit_event(
            SignalProcess(signal_number=signal.SIGINT, process_matcher=matches_action(process))
        )

    process = ExecuteProcess(
        cmd=[
            "ros2",
            "bag",
            "record",
            "-o",
            str(folder),
            *(["--use-sim-time"] if launch.simulated_time else []),
            "--regex",  # Humble lacks --topics, and Lyrical takes no plain list
            f"^({'|'.join(topics)})$",
            "--qos-profile-overrides-path",
            str(qos),
            "--max-cache-size=0",  # a full cache drops messages
        ],
        name="recorder",
        additional_env=launch.environment,
        output="screen",
        on_exit=after_exit,
    )
    return [process, OpaqueCoroutine(coroutine=watch_disk)]


def _profiles(launch: Launch, found: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The topics to record, each with its QoS."""
    depths = {f"{robot}/{name}": SMALL_QUEUE for robot in found["robots"] for name in OF_A_ROBOT}
    for sensor in found["sensors"]:
        own = sensor["namespace"]
        depths |= {f"{own}/{name}": SMALL_QUEUE for name in OF_A_SENSOR}
        depths[sensor["scan"] or f"{own}/scan"] = SMALL_QUEUE
        depths |= dict.fromkeys([sensor["cloud"], *(f"{own}/{name}" for name in LARGE)], CLOUD_QUEUE)
    return {
        str(PurePosixPath("/", launch.namespace, topic.lstrip("/"))): _qos(depth)
        for topic, depth in depths.items()
    }


def _qos(depth: int) -> dict[str, Any]:
    """The recorder's own queues hold 10 messages, and a sweep's 20 IMU samples can come at once."""
    return {"history": "keep_last", "depth": depth, "reliability": "reliable", "durability": "volatile"}


def _is_full(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return shutil.disk_usage(nearest).free < RESERVE_MB * 10**6
