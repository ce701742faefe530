"""What a sensor's datasheet says, and the sensor file that holds it."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from lidar_sim_ros.core.settings import Settings, setting

MAX_RANGE = 10_000.0  # metres
MAX_BEAMS = 1024
MAX_RAYS = 2**23
DARK_SHARE = 50 / 120  # of the range at 80%, as the HDL-64E's datasheet has it


class Datasheet(Settings):
    """Everything about a sensor but its beams."""

    rate: float = setting(10.0, "Sweeps a second.", ge=0.1, le=100)
    max_range: float = setting(120.0, "Nothing is reported beyond this, in metres.", gt=0, le=MAX_RANGE)
    min_range: float = setting(0.1, "A nearer surface blocks the ray and gives no point, in metres.", ge=0)
    housing_radius: float = setting(0.1, "Rays pass through surfaces within this, in metres.", ge=0.001)
    range_at_80: float | None = setting(
        None, "Range on a target of 80% reflectance, in metres; `max_range` if unset.", gt=0, le=MAX_RANGE
    )
    range_at_10: float | None = setting(
        None, "Range on a target of 10% reflectance, in metres; 5/12 of `range_at_80` if unset.", gt=0
    )
    wavelength_nm: float = setting(905.0, "The laser's wavelength.", ge=300, le=2500)
    noise_floor: float = setting(0.01, "Standard deviation of range for a strong echo, in metres.", ge=0)
    noise_at_limit: float = setting(
        0.03, "What the faintest echo adds to that in quadrature, in metres.", ge=0
    )
    range_step: float = setting(0.002, "Ranges are multiples of this, in metres.", ge=1e-5)
    divergence_mrad: tuple[Annotated[float, Field(gt=0, le=100)], Annotated[float, Field(gt=0, le=100)]] = (
        setting((3.0, 1.5), "The beam's full width at half maximum, across and up.")
    )
    backscatter_gain: float | None = setting(
        None,
        "The share of fog's echo that reaches the detector; if unset, as much fog as an HDL-64E's.",
        ge=0,
        le=1,
    )
    velodyne_model: Literal["", "vlp16", "vlp32c", "hdl32e", "hdl64e", "vls128"] = setting(
        "", "Whose packets it sends. Its lasers must then be listed by id."
    )

    @field_validator("max_range", mode="before")
    @classmethod
    def _cap_infinity(cls, value: Any) -> Any:
        return MAX_RANGE if value == float("inf") else value

    @model_validator(mode="after")
    def _ordered(self) -> Datasheet:
        if max(self.min_range, self.housing_radius) >= self.max_range:
            raise ValueError("min_range and housing_radius must be less than max_range")
        if self.reach[0] >= self.reach[1]:
            raise ValueError("range_at_10 must be less than range_at_80")
        return self

    @property
    def period(self) -> float:
        return 1 / self.rate

    @property
    def period_ns(self) -> int:
        return round(1e9 / self.rate)

    @property
    def reach(self) -> tuple[float, float]:
        """The ranges at 10% and at 80% reflectance."""
        bright = self.range_at_80 or self.max_range
        return self.range_at_10 or bright * DARK_SHARE, bright


class BeamTable(Settings):
    """The lasers of a spinning head, in any order. The shorter lists repeat over the lasers."""

    columns: int = setting(..., "Firings a turn.", ge=1)
    elevations_deg: list[Annotated[float, Field(ge=-90, le=90)]] = setting(
        ..., "Each laser's angle above the horizon.", min_length=1, max_length=MAX_BEAMS
    )
    azimuth_offsets_deg: list[float] = setting([0.0], "Its angle to the left of the head's.", min_length=1)
    time_offsets_us: list[Annotated[float, Field(ge=0)]] = setting(
        [0.0], "Its delay from the start of a firing.", min_length=1
    )
    origins: list[tuple[float, float, float]] = setting(
        [(0.0, 0.0, 0.0)],
        "Where its ray starts: metres forward, left and up in the turning head.",
        min_length=1,
    )
    height: float = setting(0.0, "Of the head above the frame's origin, in metres; it adds to `origins`.")
    focus: float = setting(
        0.0, "The beams cross this many metres ahead of the axis, so that low beams start higher.", ge=0, le=1
    )
    start_deg: float | None = setting(
        None, "The head's azimuth at the first firing; unset, half a firing past the rear."
    )
    clockwise: bool = setting(True, "How the head turns, seen from above.")
    range_offsets: list[float] = setting(
        [0.0], "What a laser's raw reading exceeds the length of its ray by, in metres.", min_length=1
    )
    near_corrections: list[tuple[float, float]] = setting(
        [(0.0, 0.0)],
        "An HDL-64E's `dist_correction_x` and `_y`, less its `dist_correction`.",
        min_length=1,
    )
    pixel_shifts: list[int] | None = setting(
        None, "Columns that align a laser's row in an image; unset, from its azimuth offset.", min_length=1
    )

    @model_validator(mode="after")
    def _fits(self) -> BeamTable:
        lasers = len(self.elevations_deg)
        if lasers * self.columns > MAX_RAYS:
            raise ValueError(f"{lasers} x {self.columns} rays are more than the limit of {MAX_RAYS:,}")
        for name, values in self:
            if isinstance(values, list) and lasers % len(values):
                raise ValueError(f"the length of {name} must divide the {lasers} of elevations_deg")
        return self


class PatternTable(Settings):
    """A scanner whose rays do not repeat from sweep to sweep."""

    points_per_second: int = setting(200_000, "Of a non-repeating pattern.", ge=100, le=10**7)
    lines: int = setting(4, "Lasers that take turns in it.", ge=1, le=256)
    pattern: Literal["rosette", "recorded"] = setting(
        ..., "The built-in likeness of a Mid-360's, or the one in `calibration`."
    )


class SensorSources(Settings):
    """Where a sensor file takes the keys from that it does not give itself."""

    format: Literal[1] = setting(1, "The version of the sensor file's format.")
    preset: str = setting("", "The preset to start from; a `calibration` implies one.")
    calibration: str = setting("", "A vendor's file with the beams, relative to this file.")
    field_of_view_deg: tuple[float, float] | None = setting(
        None, "Keep the azimuths from the first, counter-clockwise, to the second; 0 is ahead."
    )
