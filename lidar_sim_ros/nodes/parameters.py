"""Settings as ROS parameters."""

import math
from typing import Any

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor

from lidar_sim_ros.core.settings import bounds, constraints, number_type

LARGEST_INTEGER = 2**63 - 1


def descriptor(field: FieldInfo, *, read_only: bool) -> ParameterDescriptor:
    """Any type is let in, so that `visibility 200` works as well as 200.0."""
    described = ParameterDescriptor(
        description=field.description,
        additional_constraints=constraints(field),
        read_only=read_only,
        dynamic_typing=True,
    )
    low, high = bounds(field)
    if (low, high) == (-math.inf, math.inf):
        return described
    if number_type(field) is int:
        described.integer_range = [
            IntegerRange(from_value=int(low), to_value=int(min(high, LARGEST_INTEGER)))
        ]
    else:
        described.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
    return described


def as_parameter(value: Any) -> Any:
    """A parameter without a value makes `ros2 param dump` fail, so an unset setting is an empty text."""
    return "" if value is None else value
