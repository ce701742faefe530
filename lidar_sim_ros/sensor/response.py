"""How one real unit reports what it detects. `lidar-sim fit` finds these keys of a sensor file."""

import itertools
from typing import Annotated

from pydantic import Field, field_validator

from lidar_sim_ros.core.settings import Settings, setting

PER_BEAM = "intensity_gains", "intensity_offsets", "range_errors", "elevation_errors_deg"  # of Response
_Knots = tuple[tuple[float, float], ...]
_ORDER = " The list starts at the lowest beam, and repeats if it is short."


class Response(Settings):
    """The defaults describe a perfect instrument."""

    intensity_curve: _Knots = setting(
        (),
        "Pairs of a reflectance in percent and the intensity that the sensor reports for it, joined by "
        "straight lines. If empty, the two are equal.",
    )
    intensity_falloff: _Knots = setting(
        (),
        "Pairs of a range in metres and a factor on the reflectance that the sensor infers there, joined by "
        "straight lines. It applies before `intensity_curve`.",
    )
    intensity_gloss_factor: float = setting(
        1.0,
        "A further such factor for glossy surfaces, such as car paint, unless they are hit head on.",
        ge=0,
        le=1,
    )
    intensity_gains: tuple[Annotated[float, Field(ge=0, le=100)], ...] = setting(
        (1.0,), f"Each laser's factor on the intensity.{_ORDER}", min_length=1
    )
    intensity_offsets: tuple[Annotated[float, Field(ge=-255, le=255)], ...] = setting(
        (0.0,), f"What each laser adds to the intensity.{_ORDER}", min_length=1
    )
    speckle: float = setting(
        0.0, "The standard deviation of the intensity from ray to ray, as a fraction of it.", ge=0, le=2
    )
    intensity_noise: float = setting(
        0.0, "What adds to that standard deviation at any intensity, in units of intensity.", ge=0, le=255
    )
    intensity_floor: float = setting(0.0, "The lowest intensity that a return can have.", ge=0, le=100)
    intensity_step: float = setting(
        0.0, "Reported intensities are multiples of this step; 0 for no rounding.", ge=0, le=100
    )
    range_errors: tuple[Annotated[float, Field(ge=-1, le=1)], ...] = setting(
        (0.0,), f"How much too far each laser measures, in metres, at most 1.{_ORDER}", min_length=1
    )
    elevation_errors_deg: tuple[Annotated[float, Field(ge=-1, le=1)], ...] = setting(
        (0.0,),
        f"How much higher each laser really points than its points say, in degrees, at most 1.{_ORDER}",
        min_length=1,
    )

    @field_validator("intensity_curve", "intensity_falloff")
    @classmethod
    def _is_a_function(cls, knots: _Knots) -> _Knots:
        if any(after[0] <= before[0] for before, after in itertools.pairwise(knots)):
            raise ValueError("the first numbers of its pairs must rise")
        if any(abs(value) > 10_000 for pair in knots for value in pair):
            raise ValueError("its numbers must be within 10,000 of zero")
        return knots

    @field_validator("intensity_falloff")
    @classmethod
    def _is_no_negative_factor(cls, knots: _Knots) -> _Knots:
        if any(factor < 0 for _, factor in knots):
            raise ValueError("its factors must not be negative")
        return knots


class DropCalibration(Settings):
    """Turns one ray-drop model's logit of a drop into this unit's."""

    model: str = setting(..., "A shipped model's name, or the digest of another model's weights.")
    slope: float = setting(1.0, "The factor on the model's logit.", ge=0, le=10)
    offset: float = setting(0.0, "What is added to that.", ge=-20, le=20)
    per_log_range: float = setting(
        0.0, "What is added for each unit of the natural logarithm of the range over 10 m.", ge=-10, le=10
    )
    per_reflectance: float = setting(
        0.0,
        "The factor on a term that is -0.5 for black, and 0 for the scan's mean reflectance.",
        ge=-20,
        le=20,
    )
    beam_offsets: tuple[Annotated[float, Field(ge=-20, le=20)], ...] = setting(
        (0.0,), f"What is added for each laser.{_ORDER}", min_length=1
    )


class Losses(Settings):
    """What the ray-drop stage knows of one unit on one vehicle."""

    shadow: tuple[tuple[Annotated[int, Field(ge=0)], float, float], ...] = setting(
        (),
        "The ego mask. Each entry is a beam's number, from 0 for the lowest, and two azimuths in degrees "
        "from ahead. The beam is blanked from the first counter-clockwise to the second.",
    )
    drop_calibrations: tuple[DropCalibration, ...] = setting(
        (), "How this unit's drops differ from those of each ray-drop model."
    )
