"""Previews of single frames, and the contact sheet that gathers them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from lidar_sim_ros.core.labels import Label
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.raydrop.canvas import COLUMNS, column_position, elevation_of

ROWS, MOST = 64, 24
_COLOURS = {
    (Label.CAR, Label.BUS, Label.TRUCK): "4f9dff",
    (Label.PERSON,): "ff3b3b",
    (Label.BICYCLIST, Label.BICYCLE, Label.MOTORCYCLE): "ff4fd8",
    (Label.ROAD,): "5c5470",
    (Label.SIDEWALK, Label.OTHER_GROUND, Label.LANE_MARKING): "9a8fa8",
    (Label.BUILDING,): "e8c15a",
    (Label.FENCE,): "e8873a",
    (Label.VEGETATION, Label.TRUNK): "2e9e44",
    (Label.TERRAIN,): "93c96b",
    (Label.POLE, Label.TRAFFIC_SIGN): "fff3a8",
    (Label.GHOST, Label.SNOW, Label.RAIN, Label.FOG): "ffffff",
}
_PALETTE = np.full((256, 3), (70, 200, 200), np.uint8)
for _labels, _colour in _COLOURS.items():
    _PALETTE[list(_labels)] = list(bytes.fromhex(_colour))


def write_preview(path: Path, scan: Scan) -> None:
    """All round, with ahead in the middle: colour is class, far is dim, and a miss is black."""
    (beams, columns), direction = scan.rays.shape, scan.rays.direction
    step = max(1, columns // (2 * COLUMNS)) if beams > 1 else 1
    ray = np.arange(len(direction)).reshape(beams, columns)[:, ::step].ravel()
    down = -elevation_of(direction[ray]) if beams == 1 else ray // columns
    rows = beams if beams > 1 else ROWS
    row = np.rint((down - down.min()) / max(np.ptp(down), 1e-3) * (rows - 1)).astype(int)
    light = 90 / (90 + scan.echoes.range[0, ray])
    image = np.zeros((rows, COLUMNS, 3), np.uint8)
    image[row, column_position(direction[ray]).astype(int)] = (
        _PALETTE[scan.truth()[1][0, ray]] * light[:, None]
    )
    Image.fromarray(image).resize((COLUMNS, ROWS), Image.Resampling.NEAREST).save(path, compress_level=1)


def write_contact_sheet(path: Path, previews: list[Path]) -> None:
    chosen = [previews[k] for k in np.unique(np.linspace(0, len(previews) - 1, MOST).round().astype(int))]
    width, height = COLUMNS + 8, ROWS + 22
    sheet = Image.new("RGB", (width * min(3, len(chosen)), height * -(-len(chosen) // 3)), "#0d1117")
    for k, preview in enumerate(chosen):
        x, y = k % 3 * width + 4, k // 3 * height + 3
        ImageDraw.Draw(sheet).text((x, y), f"{preview.parents[1].name}/{preview.stem}", "#c9d1d9")
        with Image.open(preview) as picture:
            sheet.paste(picture, (x, y + 14))
    sheet.save(path, "png")
