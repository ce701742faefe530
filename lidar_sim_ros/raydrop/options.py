"""The settings of the ray-drop stage and of its training, kept apart so that reading them is quick."""

from typing import Literal

from pydantic import model_validator

from lidar_sim_ros.core.device_settings import DeviceSettings
from lidar_sim_ros.core.settings import Settings, setting

MODEL = "model.safetensors"  # in a training run's folder
RANDOM_POINTNET = "random-pointnet"


class RayDropSettings(Settings):
    ray_drop: Literal["live", "tuned", "none"] = setting(
        "live",
        "How the GAN is inverted: in one pass, by pivotal tuning (offline: 1,000 steps a scan), or not.",
    )
    model: str = setting("", "A ray-drop model file or a training run's folder; empty for the shipped one.")
    shadow: str = setting(
        "", "Rays that the vehicle blanks: `model` for the training vehicle's, a .png or .npz mask, or empty."
    )

    @model_validator(mode="after")
    def _used(self) -> "RayDropSettings":
        if self.ray_drop == "none" and (self.model or self.shadow):
            raise ValueError("model and shadow would have no effect with ray_drop none")
        return self


class TuningSettings(DeviceSettings):
    tuning_steps: int = setting(500, "Of each of the two phases of pivotal tuning.", ge=1)


class EvaluationSettings(TuningSettings):
    unet_steps: int = setting(400, "For training the U-Net baseline; 0 leaves it out.", ge=0)
    samples: int = setting(
        64, "Scans in each set that the generation scores compare; 0 leaves them out.", ge=0
    )
    points: int = setting(
        128, "Of a cloud, for the earth mover's distance; the paper takes 2048.", ge=2, le=2048
    )
    features: str = setting(
        RANDOM_POINTNET, "The network for FPD and squared MMD: a torch.export file, or an untrained PointNet."
    )
    tuned_scans: int = setting(
        2, "Scans for pivotal tuning, upsampling and restoration; 0 leaves them out.", ge=0
    )


class TrainingSettings(DeviceSettings):
    preset: Literal["cpu", "paper"] = setting(
        "cpu", "Sizes and schedule: the shipped model's, or the paper's."
    )
    steps: int = setting(0, "Optimiser steps in all; 0 for the preset's.", ge=0)
    hold_out: str = setting(
        "",
        "Comma-separated drives that only choose and calibrate a checkpoint; empty for a tenth of the data.",
    )
    check_every: int = setting(250, "Steps between checkpoints, each with a score and a picture.", ge=1)
    seed: int = setting(0, "Seeds the weights and every batch.", ge=0)
    frozen_generator: bool = setting(False, "An ablation: leave the generator untrained.")
    licence: str = setting("", "The training data's credit and licence, to store in the model file.")
