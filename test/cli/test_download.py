"""`lidar-sim download`, against a loopback server that answers as gz-fuel-tools expects."""

import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support.sdf_files import include, link, model, write

from lidar_sim_ros import InputError, Scene

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 0 1\nf 1 2 3\n"
CONFIG = "<model><sdf version='1.9'>model.sdf</sdf></model>"


def archive(body, **files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, text in (
            {"model.config": CONFIG, "model.sdf": f"<sdf>{model(body)}</sdf>"} | files
        ).items():
            zipped.writestr(name, text)
    return buffer.getvalue()


class Fuel(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path not in self.server.answers:
            self.send_error(404)
            return
        body, headers = self.server.answers[self.path]
        self.send_response(200)
        for name, value in (
            {"Content-Type": "application/zip", "Content-Length": len(body)} | headers
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def fuel(tmp_path, monkeypatch):
    monkeypatch.setenv("GZ_FUEL_CACHE_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Fuel) as server:
        server.address = f"http://127.0.0.1:{server.server_port}"
        server.asked = []
        server.answers = {}

        def offer(name, body, **headers):
            server.answers[f"/1.0/Owner/models/{name}/tip/{name}.zip?link=true"] = body, headers
            return f"{server.address}/1.0/Owner/models/{name}"

        server.offer = offer
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def world(*urls):
    return write(Path("w.sdf"), f"<sdf><world name='w'>{''.join(map(include, urls))}</world></sdf>")


def test_a_world_loads_once_its_models_and_theirs_are_downloaded(cli, fuel):
    mesh = link("<mesh><uri>model://an_old_name/meshes/a.obj</uri></mesh>")
    fuel.answers["/store/cone.zip"] = archive(mesh, **{"meshes/a.obj": TRIANGLE}), {}
    linked = {"Content-Type": "text/plain", "X-Ign-Resource-Version": 3}
    cone = fuel.offer("Traffic%20Cone", f"{fuel.address}/store/cone.zip".encode(), **linked)
    file = world(fuel.offer("Depot", archive(link() + include(cone))), cone.replace("%20", " "))
    with pytest.raises(InputError, match=r"lidar-sim download w\.sdf"):
        Scene.load(file)
    assert not fuel.asked
    cli("download", file)
    cached = Path(f"cache/127.0.0.1%3A{fuel.server_port}/owner/models/traffic%20cone/3/model.sdf")
    assert f"{cone}/3/files/meshes/a.obj" in cached.read_text()  # as Gazebo needs it
    assert len(Scene.load(file).triangles()) == 12 + 1 + 1
    assert "lacks no model" in cli("download", file)
    assert len(fuel.asked) == 3


@pytest.mark.parametrize(
    ("body", "headers", "cause"),
    [
        (archive(link(), **{"../../outside.txt": "x"}), {}, "outside its folder"),
        (archive(link(), **{"/outside.txt": "x"}), {}, "outside its folder"),
        (lambda: archive(link(), zeros=bytes(70 * 2**20)), {}, "would expand"),
        (archive(link())[:-40], {"Content-Length": 9999}, "connection ended"),
        (b"", {"Content-Length": 2**40}, "larger than"),
        (b"<html>Sign in</html>", {}, "not valid ZIP"),
        (b"file:///model.zip", {"Content-Type": "text/plain"}, "no web address"),
    ],
    ids=["parent", "absolute", "bomb", "cut", "huge", "page", "file link"],
)
def test_a_bad_archive_leaves_nothing_and_the_other_models_come(cli, fuel, body, headers, cause):
    bad = fuel.offer("bad", body() if callable(body) else body, **headers)
    file = world(bad, f"{fuel.address}/1.0/Owner/models/gone", fuel.offer("good", archive(link())))
    with pytest.raises(SystemExit, match=f"bad from .*{cause}.*gone from .*404"):
        cli("download", file)
    files = {path.parts[-3:] for path in Path().rglob("*") if path.is_file()}
    assert files == {("w.sdf",), ("good", "1", "model.sdf"), ("good", "1", "model.config")}


def test_a_url_cannot_lead_out_of_the_cache(cli, fuel):
    with pytest.raises(SystemExit, match="out of the cache"):
        cli("download", f"{fuel.address}/1.0/../models/..")
    assert not fuel.asked
