"""The executables: each node alone, or several in one process."""

import itertools
import logging
import os
import signal
import sys
from importlib import import_module
from typing import Any

from lidar_sim_ros.core.errors import InputError, missing_package

GRACE_SECONDS = 3  # for a start or a callback to finish after Ctrl-C
STAGES = "raycaster", "attenuation_noise", "ray_drop"


def raycaster() -> None:
    _run("raycaster")


def attenuation_noise() -> None:
    _run("attenuation_noise")


def ray_drop() -> None:
    _run("ray_drop")


def scene_publisher() -> None:
    _run("scene_publisher")


def stages() -> None:
    _run(*STAGES)


def filters() -> None:
    _run(*STAGES[1:])


def simulator() -> None:
    _run("scene_publisher", *STAGES)


class _Stopper:
    """Ctrl-C arrives twice under launch. It only sets a flag: an exception would corrupt a compilation."""

    def __init__(self) -> None:
        self.stopped = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)

    def _stop(self, *_: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        self.stopped = True
        signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
        signal.alarm(GRACE_SECONDS)


def _run(*names: str) -> None:
    """Spin the named nodes. Each hands its work to the next in memory."""
    stopper, nodes = _Stopper(), []
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    logging.basicConfig(format="[%(levelname)s] [lidar_sim]: %(message)s")
    logging.getLogger("lidar_sim_ros").setLevel(logging.INFO)
    executor = SingleThreadedExecutor()
    try:
        for name in names:
            nodes.append(import_module(f"lidar_sim_ros.nodes.{name}").NODE())
            executor.add_node(nodes[-1])
        for upstream, downstream in itertools.pairwise(nodes):
            upstream.hand_over_to(downstream)
        for node in nodes:
            node.start()
        while not stopper.stopped:
            executor.spin_once(0.2)
    except InputError as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {missing_package(error)}")
    finally:
        executor.shutdown()
        for node in nodes:
            node.destroy_node()
        rclpy.try_shutdown()
