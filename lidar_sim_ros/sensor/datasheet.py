"""What a sensor's datasheet says, and the sensor file that holds it."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from lidar_sim_ros.core.errors import InputError
from lidar_sim_ros.core.settings import Settings, setting
from lidar_sim_ros.sensor.response import Losses, Response

MAX_RANGE = 10_000.0  # metres
MAX_BEAMS = 1024
MAX_RAYS = 2**23
DARK_RANGE_FRACTION = 50 / 120  # the range at 10% reflectance over that at 80%, in the HDL-64E's datasheet
_Divergence = Annotated[float, Field(gt=0, le=100)]


def check_ray_count(rays: float) -> None:
    """Refuse a sweep with no rays, or with too many."""
    if not 1 <= rays <= MAX_RAYS:
        raise InputError(f"a sweep must have 1 to {MAX_RAYS:,} rays")


class Datasheet(Losses, Response):
    """Everything about a sensor but its beams."""

    rate: float = setting(10.0, "The number of sweeps a second.", ge=0.1, le=100)
    max_range: float = setting(
        120.0, "The sensor reports nothing beyond this range, in metres.", gt=0, le=MAX_RANGE
    )
    min_range: float = setting(
        0.1, "A surface nearer than this, in metres, blocks the ray and gives no point.", ge=0
    )
    housing_radius: float = setting(
        0.1,
        "Rays pass through surfaces nearer than this, in metres, such as the sensor's own model.",
        ge=0.001,
    )
    range_at_80: float | None = setting(
        None,
        "The detection range for a target of 80% reflectance, in metres. If unset, it is `max_range`.",
        gt=0,
        le=MAX_RANGE,
    )
    range_at_10: float | None = setting(
        None,
        "The detection range for a target of 10% reflectance, in metres. "
        "If unset, it is 5/12 of `range_at_80`.",
        gt=0,
    )
    wavelength_nm: float = setting(905.0, "The laser's wavelength, in nanometres.", ge=300, le=2500)
    noise_floor: float = setting(
        0.01, "The standard deviation of the range of a strong echo, in metres.", ge=0
    )
    noise_at_limit: float = setting(
        0.03, "The range noise that the faintest echo adds to `noise_floor` in quadrature, in metres.", ge=0
    )
    range_step: float = setting(0.002, "Reported ranges are multiples of this step, in metres.", ge=1e-5)
    divergence_mrad: tuple[_Divergence, _Divergence] = setting(
        (3.0, 1.5), "The beam's horizontal and vertical full width at half maximum, in milliradians."
    )
    backscatter_gain: float | None = setting(
        None,
        "The fraction of the echo from fog that reaches the detector. "
        "If unset, the sensor sees as much fog as an HDL-64E.",
        ge=0,
        le=1,
    )
    velodyne_model: Literal["", "vlp16", "vlp32c", "hdl32e", "hdl64e", "vls128"] = setting(
        "", "The Velodyne model whose packets the sensor sends. Its lasers must then be listed by id."
    )

    @field_validator("max_range", mode="before")
    @classmethod
    def _cap_infinity(cls, value: Any) -> Any:
        return MAX_RANGE if value == float("inf") else value

    @model_validator(mode="after")
    def _ordered(self) -> Datasheet:
        if max(self.min_range, self.housing_radius) >= self.max_range:
            raise ValueError("min_range and housing_radius must be less than max_range")
        dark, bright = self.reach
        if dark >= bright:
            raise ValueError("range_at_10 must be less than range_at_80")
        return self

    @property
    def period(self) -> float:
        """The duration of a sweep, in seconds."""
        return 1 / self.rate

    @property
    def period_ns(self) -> int:
        """The duration of a sweep, in whole nanoseconds."""
        return round(1e9 / self.rate)

    @property
    def reach(self) -> tuple[float, float]:
        """The detection ranges at 10% and at 80% reflectance, in metres."""
        bright = self.range_at_80 or self.max_range
        dark = self.range_at_10 or bright * DARK_RANGE_FRACTION
        return dark, bright


class BeamTable(Settings):
    """The lasers of a spinning head, in any order. The shorter lists repeat over the lasers."""

    columns: int = setting(..., "The number of times that all lasers fire in one turn.", ge=1)
    elevations_deg: list[Annotated[float, Field(ge=-90, le=90)]] = setting(
        ..., "Each laser's angle above the horizon, in degrees.", min_length=1, max_length=MAX_BEAMS
    )
    azimuth_offsets_deg: list[float] = setting(
        [0.0], "Each laser's angle to the left of the head's azimuth, in degrees.", min_length=1
    )
    time_offsets_us: list[Annotated[float, Field(ge=0)]] = setting(
        [0.0], "Each laser's delay from the start of a firing, in microseconds.", min_length=1
    )
    origins: list[tuple[float, float, float]] = setting(
        [(0.0, 0.0, 0.0)],
        "Where each laser's ray starts, in metres forward, left and up in the turning head.",
        min_length=1,
    )
    height: float = setting(
        0.0, "The head's height above the origin of the sensor's frame, in metres. It adds to `origins`."
    )
    focus: float = setting(
        0.0, "The beams cross this many metres ahead of the axis, so that low beams start higher.", ge=0, le=1
    )
    start_deg: float | None = setting(
        None,
        "The head's azimuth at the first firing, in degrees counter-clockwise from ahead. "
        "If unset, it is half a column past the rear.",
    )
    clockwise: bool = setting(True, "Whether the head turns clockwise, seen from above.")
    range_offsets: list[float] = setting(
        [0.0], "How much each laser's raw reading exceeds the length of its ray, in metres.", min_length=1
    )
    near_corrections: list[tuple[float, float]] = setting(
        [(0.0, 0.0)],
        "Each HDL-64E laser's `dist_correction_x` and `_y`, minus its `dist_correction`, in metres.",
        min_length=1,
    )
    pixel_shifts: list[int] | None = setting(
        None,
        "The number of columns by which each laser's row is shifted to align a range image. "
        "If unset, it follows from the azimuth offsets.",
        min_length=1,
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

    points_per_second: int = setting(
        200_000, "The number of rays a second in a non-repeating pattern.", ge=100, le=10**7
    )
    lines: int = setting(4, "The number of lasers that take turns in a non-repeating pattern.", ge=1, le=256)
    pattern: Literal["rosette", "recorded"] = setting(
        ..., "The non-repeating pattern: an approximation of a Mid-360's, or the recording in `calibration`."
    )


class SensorSources(Settings):
    """The keys of a sensor file that say where its other keys come from, and how it is cropped."""

    format: Literal[1, 2] = setting(
        2, "The version of the sensor file's format. Format 2 adds the keys of the response and the losses."
    )
    preset: str = setting("", "The preset to start from. If unset, a `calibration` implies one.")
    calibration: str = setting("", "The path of a vendor's calibration file, relative to this sensor file.")
    field_of_view_deg: tuple[float, float] | None = setting(
        None,
        "Keep only the azimuths from the first angle counter-clockwise to the second, in degrees from ahead.",
    )
