"""PointCloud2 messages, read as records and written back."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.clouds import ideal_cloud, metres

from lidar_sim_ros import Augmenter, InputError, Sensor, Weather
from lidar_sim_ros.io.messages.clouds import records_of, rewritten


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("organised", [True, False])
def test_a_message_keeps_its_layout_padding_and_byte_order(order, organised):
    cloud = ideal_cloud() if organised else ideal_cloud().reshape(1, -1)
    rng = np.random.default_rng(1)
    members = {
        "z": (0, 8, "f8"),
        "x": (9, 7, "f4"),
        "y": (13, 7, "f4"),
        "range": (20, 6, "u4"),
        "reflectivity": (24, 4, "u2"),
        "ring": (26, 2, "u1"),
    }
    layout = np.dtype(
        {
            "names": list(members),
            "offsets": [m[0] for m in members.values()],
            "formats": [order + m[2] for m in members.values()],
            "itemsize": 37,
        }
    )
    height, width = cloud.shape
    step = 37 * width + (5 if organised else 0)  # an organised cloud's rows are padded too
    data = rng.integers(256, size=height * step, dtype="u1")
    points = np.ndarray(cloud.shape, layout, data, strides=(step, 37))
    for axis in "xyz":
        points[axis] = np.nan_to_num(cloud[axis])  # this driver writes zeros for a miss
    points["range"] = np.rint(1000 * metres(points))
    points["reflectivity"] = 100 * cloud["intensity"]
    fields = [SimpleNamespace(name=name, offset=m[0], datatype=m[1], count=1) for name, m in members.items()]
    fields.append(SimpleNamespace(name="normal", offset=28, datatype=3, count=3))
    message = SimpleNamespace(
        fields=fields,
        height=height,
        width=width,
        point_step=37,
        row_step=step,
        is_bigendian=order == ">",
        is_dense=True,
        data=data,
    )

    augmenter = Augmenter(Sensor.preset("hdl64e"), Weather(visibility=40))
    new_data, changes = rewritten(message, augmenter.augment(records_of(message)))
    new = SimpleNamespace(**vars(message) | changes | {"data": new_data})
    out = np.ndarray((new.height, new.width), layout, new_data, strides=(new.row_step, 37))
    np.testing.assert_allclose(out["range"], 1000 * metres(out), atol=1.5)
    assert out["reflectivity"].sum() < 0.6 * points["reflectivity"].sum()
    assert (metres(out) > 30).sum() < 0.1 * (metres(points) > 30).sum()
    tails = [
        np.ndarray((m.height, m.width), "V11", m.data, 26, (m.row_step, 37)).ravel().tolist()
        for m in (message, new)
    ]
    if organised:
        assert tails[0] == tails[1]
        np.testing.assert_array_equal(
            new_data.reshape(height, step)[:, -5:], data.reshape(height, step)[:, -5:]
        )
    else:
        assert set(tails[1]) < set(tails[0])
        assert len(new_data) == new.row_step == 37 * new.width


@pytest.mark.parametrize("size", [0, 12, 107])
def test_a_message_with_too_little_data_is_refused(size):
    fields = [SimpleNamespace(name=name, offset=4 * k, datatype=7, count=1) for k, name in enumerate("xyz")]
    sizes = {"height": 1, "width": 9, "point_step": 12, "row_step": 108}
    with pytest.raises(InputError, match="do not describe"):
        records_of(SimpleNamespace(fields=fields, is_bigendian=False, data=bytes(size), **sizes))
