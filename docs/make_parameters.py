"""Writes parameters.md from the settings classes: `python docs/make_parameters.py`."""

import typing
from pathlib import Path

from lidar_sim_ros.core.settings import Settings
from lidar_sim_ros.dataset.recipe import DatasetSettings
from lidar_sim_ros.raydrop.options import EvaluationSettings, TrainingSettings
from lidar_sim_ros.scene.loaders.path_files import PathEntry
from lidar_sim_ros.scene.loaders.scene_file import ObjectEntry
from lidar_sim_ros.scene.materials import Material
from lidar_sim_ros.sensor.datasheet import BeamTable, Datasheet, PatternTable, SensorSources
from lidar_sim_ros.simulation import options

PAGE = Path(__file__).with_name("parameters.md")
INTRODUCTION = """\
# Parameters

<!-- Made by make_parameters.py; edit the settings classes instead. -->

A setting has one name everywhere: `visibility:=200` at launch, `--visibility 200` on the command line
(with hyphens for underscores), and `visibility: 200` in a YAML file given as `config:=FILE` or
`--config FILE`. Settings given one by one win over the file. `config:=huang2023` is the paper's model.
"""
SECTIONS: dict[str, tuple[type[Settings], ...]] = {
    "Scene and path: `scene_publisher`": (
        options.SceneSettings,
        options.PublisherSettings,
        options.EdgeSettings,
    ),
    "Time: `scene_publisher`; the last two changeable live": (options.ClockSettings, options.PaceSettings),
    "Sensor: every stage": (options.SensorSettings, options.MaterialSettings),
    "Device: `raycaster`, whose scans the later stages follow": (options.DeviceSettings,),
    "Frames, pose and robot": (options.FrameSettings, options.PoseSourceSettings, options.RobotSettings),
    "Optics: `raycaster`, changeable live": (options.Optics,),
    "Weather and physics: `attenuation_noise`, changeable live": (options.Weather, options.Physics),
    "Ray-drop: `ray_drop`": (options.RayDropSettings,),
    "Layout: `ray_drop`, changeable live": (options.OutputSettings,),
    "Further outputs: `ray_drop`": (options.ExtraSettings, options.PacketSettings),
    "Other people's clouds": (options.ExternalSettings,),
    "Keys of a material": (Material,),
    "Keys of a sensor file": (SensorSources, BeamTable, PatternTable, Datasheet),
    "Keys of an object in a scene file": (ObjectEntry,),
    "Keys of a path": (PathEntry,),
    "`lidar-sim dataset`": (DatasetSettings,),
    "`lidar-sim raydrop train`": (TrainingSettings,),
    "`lidar-sim raydrop eval`": (EvaluationSettings,),
}


def page() -> str:
    lines = [INTRODUCTION]
    for title, kinds in SECTIONS.items():
        lines += [f"## {title}\n", "| Name | Default | Meaning |", "| --- | --- | --- |"]
        for name, field in (item for kind in kinds for item in kind.model_fields.items()):
            default = (
                "required"
                if field.is_required()
                else ""
                if field.default in (None, "", ())
                else f"`{field.default}`"
            )
            choices = (
                typing.get_args(field.annotation)
                if typing.get_origin(field.annotation) is typing.Literal
                else ()
            )
            listed = (
                f" One of {', '.join(f'`{choice}`' for choice in choices if choice)}."
                if len(choices) > 1
                else ""
            )
            lines.append(f"| `{name}` | {default} | {field.description}{listed} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
