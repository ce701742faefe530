"""What a beam does besides travelling in a line: it widens, passes through glass and is mirrored."""

import itertools
import math
from typing import Literal

from pydantic import field_validator

from lidar_sim_ros.core.settings import Settings, setting

# Gauss-Hermite points, in units of root 3 standard deviations, with their shares of a Gaussian beam.
_PATTERNS = {
    1: [(0, 0, 1.0)],
    5: [(0, 0, 1 / 3), (1, 0, 1 / 6), (-1, 0, 1 / 6), (0, 1, 1 / 6), (0, -1, 1 / 6)],
    9: [(x, y, 4 / 9 / 4 ** (abs(x) + abs(y))) for x, y in itertools.product((0, 1, -1), repeat=2)],
}
_STEP = 3**0.5 / (2 * math.sqrt(2 * math.log(2)))  # of the full width at half maximum


class Optics(Settings):
    beam_rays: Literal[1, 5, 9] = setting(
        1, "Rays cast for each beam. More give mixed edge points and partial hits, and cost as many casts."
    )
    glass: bool = setting(False, "Let beams pass through glass, and be mirrored by it.")

    @field_validator("beam_rays", mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return int(value) if isinstance(value, str) and value.isdigit() else value

    def beam(self, divergence_mrad: tuple[float, float]) -> list[tuple[float, float, float]]:
        """Each ray's angles left and up in radians, and its share of the power. The centre is first."""
        across, up = (_STEP * width / 1000 for width in divergence_mrad)
        return [(x * across, y * up, share) for x, y, share in _PATTERNS[self.beam_rays]]
