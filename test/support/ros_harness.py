"""Builds the package with colcon, and watches a launch from outside as a user's node would."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

if not os.environ.get("LIDAR_SIM_REQUIRE_ROS"):
    pytest.importorskip("rclpy", reason="NO ROS 2 IS SOURCED: the node and launch tests are skipped")

import rclpy
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py.point_cloud2 import read_points

PATIENCE = 120  # seconds; the first launch compiles the kernels


@functools.cache
def workspace():
    """Build once, and put the result into this process's environment."""
    folder = tempfile.TemporaryDirectory()
    build = [
        sys.executable,
        "-m",
        "colcon",
        "build",
        "--symlink-install",
        "--base-paths",
        Path(__file__).parents[2],
    ]
    subprocess.run(build, cwd=folder.name, check=True, capture_output=True)
    sourced = subprocess.check_output(
        ["bash", "-c", ". install/local_setup.bash && env -0"], cwd=folder.name, text=True
    )
    variables = dict(entry.split("=", 1) for entry in sourced.split("\0") if entry)
    os.environ.update({name: variables[name] for name in ("AMENT_PREFIX_PATH", "PYTHONPATH")})
    return folder


def seconds(message):
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def xyz(cloud):
    points = read_points(cloud)
    return np.column_stack([points[axis] for axis in "xyz"])


class Observer(contextlib.AbstractContextManager):
    def __init__(self):
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context)
        self.node = rclpy.create_node("observer", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)

    def __exit__(self, *_):
        self.executor.shutdown()
        self.node.destroy_node()
        self.context.try_shutdown()

    def collect(self, topic="points", kind=PointCloud2, qos=50):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def until(self, condition, patience=PATIENCE):
        deadline = time.monotonic() + patience
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            self.executor.spin_once(0.02)

    def wait(self, duration):
        end = time.monotonic() + duration
        self.until(lambda: time.monotonic() > end)

    def more(self, messages, count):
        """The next `count` messages."""
        start = len(messages)
        self.until(lambda: len(messages) >= start + count)
        return messages[start : start + count]

    def call(self, kind, service, **members):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        self.wait(0.3)  # the server must find this client too
        reply = client.call_async(kind.Request(**members))
        self.until(reply.done)
        return reply.result()

    def call_after_respawn(self, kind, service):
        """A killed server stays listed for a while, and swallows requests. So the request is repeated."""
        client = self.node.create_client(kind, service)
        replies = []

        def is_answered():
            replies.append(client.call_async(kind.Request()))
            self.wait(0.5)
            return any(reply.done() for reply in replies)

        self.until(is_answered)
        return next(reply for reply in replies if reply.done()).result()

    def set_parameter(self, node, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call(SetParameters, f"{node}/set_parameters", parameters=[parameter]).results[0]

    def get_parameter(self, node, name):
        return self.call(GetParameters, f"{node}/get_parameters", names=[name]).values[0]


@contextlib.contextmanager
def running(*command, **environment):
    """Yields the process, with a `log()` of its output, and ends it with Ctrl-C as a terminal would."""
    workspace()
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | {"PYTHONUNBUFFERED": "1"} | environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        process.log = Path(log.name).read_text
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
            process.wait(60)
            print(text := process.log())
            process.log = lambda: text
        assert "Traceback" not in text


def launched(*arguments, **environment):
    return running(
        "ros2", "launch", "lidar_sim_ros", "sim.launch.py", "rviz:=false", *arguments, **environment
    )
