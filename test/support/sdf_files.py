"""SDF worlds, built from pieces of XML."""

from lidar_sim_ros import Scene

BOX = "<box><size>1 2 3</size></box>"
CUBE = "<box><size>1 1 1</size></box>"


def link(shape=BOX, *, pose="", visual=""):
    """A link with one visual. `pose` is the link's <pose>, and `visual` is more XML for the visual."""
    return f"<link name='link'>{pose}<visual name='v'>{visual}<geometry>{shape}</geometry></visual></link>"


def model(body, name="m"):
    return f"<model name='{name}'>{body}</model>"


def at(x, y, z):
    return f"<pose>{x} {y} {z} 0 0 0</pose>"


def include(uri, more=""):
    return f"<include><uri>{uri}</uri>{more}</include>"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def load_world(folder, body, **options):
    path = write(folder / "w.world", f"<sdf version='1.12'><world name='w'>{body}</world></sdf>")
    return Scene.load(path, **options)
