"""Draws the weather gallery: `python docs/make_gallery.py`."""

from pathlib import Path

from matplotlib.figure import Figure

from lidar_sim_ros import Optics, Physics, Scene, Sensor, Simulator, Weather, pose_from_rpy
from lidar_sim_ros.io.plots.panels import BACKGROUND, TEXT

CASES = {
    "Clear": {},
    "Dense fog, 40 m": {"weather": Weather.preset("dense_fog")},
    "Heavy rain, 40 mm/h": {"weather": Weather.preset("heavy_rain")},
    "Heavy snow, 6 mm/h": {"weather": Weather.preset("heavy_snow")},
    "Wet ground": {"weather": Weather.preset("wet")},
    "Glass, dual return": {"optics": Optics(glass=True), "physics": Physics(return_mode="dual")},
}
figure = Figure((14, 11), facecolor=BACKGROUND, layout="constrained")
scene = Scene.street()
for axes, (title, options) in zip(figure.subplots(3, 2).flat, CASES.items(), strict=True):
    scan = Simulator(scene, Sensor.preset("hdl64e"), **options).scan(pose_from_rpy(z=1.73))
    x, y, z = scan.points().T
    source = scan.echoes.source[scan.echoes.range < float("inf")]
    axes.scatter(
        x[source == 0],
        y[source == 0],
        0.25,
        z[source == 0],
        marker=".",
        cmap="cool",
        vmin=-2.2,
        vmax=2.5,
        linewidths=0.3,
    )
    for chosen, colour in ((source < 0, "#ff6b6b"), (source > 0, "#ffd166")):
        axes.scatter(x[chosen], y[chosen], 1.2, colour, linewidths=0)
    axes.set(xlim=(-42, 42), ylim=(-21, 21), aspect="equal")
    axes.set_title(f"{title}: {len(x):,} points", color=TEXT, loc="left")
    axes.set_axis_off()
figure.savefig(Path(__file__).with_name("images") / "weather.png", dpi=90)
