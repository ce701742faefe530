"""Our packets through velodyne-decoder, which must give back our own points."""

import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import velodyne_decoder as vd
from support.bags import read_bag
from support.packets import assert_same_points, config, listen

MODELS = {"vlp16": 754, "vlp32c": 1507, "hdl32e": 1808, "hdl64e": 3472, "vls128": 6254}  # packets a second
SNOWY = "--snow", 5, "--ray-drop", "none"


def hdl64e(calibration, model=vd.Model.HDL64E_S2):
    return config(model=model, calibration=vd.Calibration.read(str(calibration)))


@pytest.mark.parametrize("mode", ["strongest", "dual"])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_a_pcap_decodes_to_our_own_points(name, mode, cli):
    command = "run", "--sensor", name, "--return-mode", mode, *SNOWY, "--frames", 2, "-o"
    cli(*command, "bag")
    cli(*command, "a.pcap")
    cli("calibration", name, "-o", "unit.yaml")
    decoded = list(vd.read_pcap("a.pcap", hdl64e("unit.yaml") if name == "hdl64e" else config()))
    unit = 0.004 if name in ("vlp32c", "vls128") else 0.002
    points = assert_same_points(decoded, read_bag("bag")["/points"], unit=unit)
    kinds = set(points[:, 7].astype(int).tolist())
    assert kinds == ({1, 2, 3} if mode == "dual" else {vd.ReturnMode.STRONGEST.value})
    last, strongest = (
        points[points[:, 7] == k.value, :3] for k in (vd.ReturnMode.LAST, vd.ReturnMode.STRONGEST)
    )
    packets = 0.2 * MODELS[name]
    if mode == "dual":
        assert (np.linalg.norm(last, axis=1) > np.linalg.norm(strongest, axis=1)).all()
        packets *= 3 if name == "vls128" else 2
    assert sum(1 for _ in vd.util.iter_pcap("a.pcap")) == pytest.approx(packets, abs=2)


@pytest.mark.parametrize(("file", "model"), [("64e_s2.1-sztaki", "HDL64E_S2"), ("64e_s3-xiesc", "HDL64E_S3")])
def test_a_real_hdl64es_calibration_round_trips(file, model, cli, data):
    """Its two-point correction moves a near point off its ray, which no reading can undo."""
    path = data / f"sensor-files/velodyne/{file}.yaml"
    for output in ("bag", "a.pcap"):
        cli("run", "--sensor", path, "--ideal", "--frames", 1, "-o", output)
    decoded = list(vd.read_pcap("a.pcap", hdl64e(path, getattr(vd.Model, model))))
    assert_same_points(decoded, read_bag("bag")["/points"], slack=0.045, same_intensity=False)


def test_an_hdl64e_tells_its_calibration_in_its_status_bytes(cli):
    for output in ("bag", "a.pcap"):
        cli("run", "--ideal", "--frames", 13, "--pose", 0, 0, 40, 0, 0, 0, "-o", output)
    assert_same_points(list(vd.read_pcap("a.pcap", config())), read_bag("bag")["/points"])


def test_a_field_of_view_sends_only_its_own_firings(cli):
    options = "--sensor vlp16 --field-of-view -60 45 --return-mode last --frames 3"
    for output in ("bag", "a.pcap"):
        cli("run", *options.split(), "-o", output)
    points = assert_same_points(list(vd.read_pcap("a.pcap", config())), read_bag("bag")["/points"])
    assert {*points[:, 7]} == {vd.ReturnMode.LAST.value}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_live_packets_decode_to_our_own_points_and_take_as_long_as_the_sweeps(name, cli):
    command = "run", "--sensor", name, "--ideal", "--frames", 4, "-o"
    cli(*command, "bag")
    cli("calibration", name, "-o", "unit.yaml")
    with socket.socket(type=socket.SOCK_DGRAM) as receiver, ThreadPoolExecutor() as pool:
        receiver.bind(("127.0.0.1", 0))
        heard = pool.submit(listen, receiver)
        cli(*command, f"udp://127.0.0.1:{receiver.getsockname()[1]}")
        packets = heard.result()
    decoder = vd.StreamDecoder(hdl64e("unit.yaml") if name == "hdl64e" else config())
    decoded = [decoder.decode(1 + arrival - packets[0][0], payload) for arrival, payload in packets]
    assert_same_points([scan for scan in (*decoded, decoder.finish()) if scan], read_bag("bag")["/points"])
    assert packets[-1][0] - packets[0][0] > 0.3


@pytest.mark.parametrize(
    ("words", "cause"),
    [(("--sensor", "os1", "-o", "a.pcap"), "only a Velodyne"), (("-o", "udp://127.0.0.1:x"), "HOST:PORT")],
)
def test_what_cannot_be_sent_is_refused(words, cause, cli, tmp_path):
    with pytest.raises(SystemExit, match=cause):
        cli("run", *words)
    assert not list(tmp_path.iterdir())
