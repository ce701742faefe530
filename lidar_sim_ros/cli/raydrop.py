"""`lidar-sim raydrop`: the commands that train, score and invert the GAN. They import torch only when run."""

import typer

from lidar_sim_ros.cli.raydrop_eval import evaluate
from lidar_sim_ros.cli.raydrop_invert import invert, restore, upsample
from lidar_sim_ros.cli.raydrop_train import train

app = typer.Typer(
    help="Train, score and invert the ray-drop GAN.", no_args_is_help=True, rich_markup_mode=None
)
app.command()(train)
app.command("eval")(evaluate)
for command in (invert, upsample, restore):
    app.command()(command)
