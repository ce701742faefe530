"""Previews of single frames, and the contact sheet that gathers them."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from lidar_sim_ros.core.angles import column_position, elevation_of
from lidar_sim_ros.core.labels import COLOURS
from lidar_sim_ros.core.scan import Scan
from lidar_sim_ros.raydrop.range_image import COLUMNS

PREVIEW_ROWS = 64  # pixels
HALF_BRIGHT_RANGE = 90  # metres
SHEET_PREVIEWS = 24  # at most
SHEET_COLUMNS = 3
_PALETTE = np.zeros((256, 3), np.uint8)
_PALETTE[list(COLOURS)] = [list(colour.to_bytes(3, "big")) for colour in COLOURS.values()]


def write_preview(path: Path, scan: Scan) -> None:
    """Write a PNG of the view all round, ahead in the middle. Colour is class, far is dim, a miss black."""
    beams, columns = scan.rays.shape
    if beams > 1:
        step = max(1, columns // (2 * COLUMNS))  # about two rays a pixel are enough
        ray = np.arange(beams * columns).reshape(beams, columns)[:, ::step].ravel()
        rows = beams
        row = ray // columns
    else:  # the rays form no grid, so their elevations give the rows
        ray = np.arange(columns)
        rows = PREVIEW_ROWS
        down = -elevation_of(scan.rays.direction)
        row = np.rint((down - down.min()) / max(np.ptp(down), 1e-3) * (rows - 1)).astype(int)
    column = column_position(scan.rays.direction[ray], COLUMNS).astype(int)
    _, label, _ = scan.truth()
    brightness = HALF_BRIGHT_RANGE / (HALF_BRIGHT_RANGE + scan.echoes.range[0, ray])
    image = np.zeros((rows, COLUMNS, 3), np.uint8)
    image[row, column] = _PALETTE[label[0, ray]] * brightness[:, None]
    preview = Image.fromarray(image).resize((COLUMNS, PREVIEW_ROWS), Image.Resampling.NEAREST)
    preview.save(path, compress_level=1)


def write_contact_sheet(path: Path, previews: list[Path]) -> None:
    """Write a PNG of an even selection of `previews`, each under its sequence's and frame's number."""
    indices = np.unique(np.linspace(0, len(previews) - 1, SHEET_PREVIEWS).round().astype(int))
    cell_width = COLUMNS + 8
    cell_height = PREVIEW_ROWS + 22
    columns = min(SHEET_COLUMNS, len(indices))
    rows = math.ceil(len(indices) / SHEET_COLUMNS)
    sheet = Image.new("RGB", (columns * cell_width, rows * cell_height), "#0d1117")
    for cell, index in enumerate(indices):
        preview = previews[index]
        row, column = divmod(cell, SHEET_COLUMNS)
        x, y = column * cell_width + 4, row * cell_height + 3
        ImageDraw.Draw(sheet).text((x, y), f"{preview.parents[1].name}/{preview.stem}", "#c9d1d9")
        with Image.open(preview) as picture:
            sheet.paste(picture, (x, y + 14))
    sheet.save(path, "png")
