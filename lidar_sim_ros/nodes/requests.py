"""What the services of `simulation_interfaces` share: their results, and the resources that they name."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from simulation_interfaces.msg import Result

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.nodes.own_clock import StepFailed
from lidar_sim_ros.scene.loaders.loading import XML_SUFFIXES
from lidar_sim_ros.scene.loaders.meshes.mesh_file import MESH_SUFFIXES
from lidar_sim_ros.scene.loaders.meshes.xml_tree import is_xml
from lidar_sim_ros.scene.loaders.scene_file import YAML_SUFFIXES
from lidar_sim_ros.simulation.resources import local_path

SUFFIXES = *XML_SUFFIXES, *MESH_SUFFIXES, *YAML_SUFFIXES


class Refused(Exception):
    """A request fails with one of the standard's result codes."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def refusing(code: int) -> Iterator[None]:
    """Give that code to any bad input within the block."""
    try:
        yield
    except (InputError, OSError, StepFailed) as error:
        raise Refused(code, str(error)) from None


def serve(node: Node, kind: Any, name: str, handle: Callable[[Any, Any], Any]) -> None:
    """`handle` fills the response, and may be a coroutine. The result is OK unless it raises."""

    async def respond(request: Any, response: Any) -> Any:
        try:
            with refusing(Result.RESULT_OPERATION_FAILED):
                if inspect.isawaitable(pending := handle(request, response)):
                    await pending
            response.result = Result(result=Result.RESULT_OK)
        except Refused as refusal:
            response.result = Result(result=refusal.code, error_message=str(refusal))
        return response

    # A group of its own, or the clock's timers would stand still while a step waits for them.
    node.create_service(kind, name, respond, callback_group=ReentrantCallbackGroup())


def source_of(resource: Any, codes: Any) -> str:
    """The file or the XML that a request names. `codes` is the response's class."""
    if not resource.uri:
        if not resource.resource_string:
            raise Refused(codes.NO_RESOURCE, "give a uri or a resource_string")
        if not is_xml(resource.resource_string):
            raise Refused(codes.UNSUPPORTED_FORMAT, "a resource_string must be SDF or URDF")
        return resource.resource_string
    with refusing(codes.MISSING_ASSETS):
        path = local_path(resource.uri)
        if not path.exists():
            raise InputError(f"{resource.uri}: no such file or folder")
    if not path.is_dir() and path.suffix.lower() not in SUFFIXES:
        raise Refused(codes.UNSUPPORTED_FORMAT, f"{path} is not read: use one of {', '.join(SUFFIXES)}")
    return str(path)
