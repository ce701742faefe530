"""The settings of the ray-drop stage and of its training, kept apart so that reading them is quick."""

from typing import Literal

from pydantic import model_validator

from lidar_sim_ros.core.device_settings import DeviceSettings
from lidar_sim_ros.core.settings import Settings, setting

MODEL = "model.safetensors"  # in a training run's folder
SHIPPED_MODELS = "default", "kitti"
RANDOM_POINTNET = "random-pointnet"


class RayDropSettings(Settings):
    ray_drop: Literal["live", "tuned", "none"] = setting(
        "live",
        "How the learned ray-drop finds its map: `live` in one pass of the network, or `tuned` by pivotal "
        "tuning, which takes seconds a scan and is for offline use. `none` switches ray-drop off.",
    )
    model: str = setting(
        "",
        "The ray-drop model: a file, a training run's folder, or `kitti` for the shipped model that has seen "
        "KITTI. If empty, it is the shipped model that anybody may use.",
    )
    shadow: str = setting(
        "",
        "The ego mask, which blanks the rays that hit the sensor's own vehicle: a .png or .npz file, or "
        "`model` for the training vehicle's. If empty, the sensor file's applies, if it has one.",
    )

    @model_validator(mode="after")
    def _refuse_unused(self) -> "RayDropSettings":
        if self.ray_drop == "none" and (self.model or self.shadow):
            raise ValueError("model and shadow would have no effect with ray_drop none")
        return self


class TuningSettings(DeviceSettings):
    tuning_steps: int = setting(
        100, "The number of optimiser steps in each of the two phases of pivotal tuning.", ge=1
    )


class EvaluationSettings(TuningSettings):
    unet_steps: int = setting(
        400, "The number of optimiser steps that train the U-Net baseline; 0 leaves the baseline out.", ge=0
    )
    seed: int = setting(0, "The random seed of the U-Net baseline.", ge=0)
    samples: int = setting(
        64, "The number of scans in each set that the generation scores compare; 0 leaves them out.", ge=0
    )
    points: int = setting(
        128,
        "The number of points of each cloud that the earth mover's distance uses; the paper takes 2048.",
        ge=2,
        le=2048,
    )
    features: str = setting(
        RANDOM_POINTNET,
        "The feature network for the FPD and squared MMD scores: a torch.export file, or `random-pointnet` "
        "for an untrained PointNet.",
    )
    tuned_scans: int = setting(
        2,
        "The number of scans on which pivotal tuning, upsampling and restoration are scored; "
        "0 leaves them out.",
        ge=0,
    )


class TrainingSettings(DeviceSettings):
    preset: Literal["cpu", "gpu", "paper"] = setting(
        "cpu",
        "The network sizes and training schedule: `cpu` for the shipped models' networks, `gpu` for the same "
        "with four times the batch, or `paper` for the paper's.",
    )
    steps: int = setting(0, "The total number of optimiser steps; 0 takes the preset's.", ge=0)
    hold_out: str = setting(
        "",
        "The drives or places, separated by commas, that are kept out of training to choose and calibrate "
        "a checkpoint. If empty, a tenth of the data is held out.",
    )
    check_every: int = setting(
        500, "The number of steps between checkpoints, each of which gets a score and a picture.", ge=1
    )
    seed: int = setting(0, "The random seed for the initial weights and for every batch.", ge=0)
    frozen_generator: bool = setting(
        False, "Train only the encoder and leave the generator untrained, as an ablation."
    )
    adversarial: bool = setting(True, "Train against the discriminator. Switching it off is an ablation.")
    variety: float = setting(
        0.2,
        "How much the training imitates other sensors: little for a model of one, and 1 for a model of any.",
        ge=0,
        le=1,
    )
    start_from: str = setting(
        "",
        "The model whose weights the run starts from: `default`, `kitti` or a file. By default, none.",
    )
    name: str = setting(
        "", "The name under which `lidar-sim fit` calibrates the model. If empty, its weights' digest serves."
    )
    licence: str = setting(
        "", "The credit and licence of the training data, which are stored in the model file."
    )
