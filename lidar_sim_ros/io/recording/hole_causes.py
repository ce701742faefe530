"""Which holes in real scans are drops.

A ray also returns nothing if it looks at the sky or the vehicle, if its laser is dead, or if a surface lies
inside the minimum range. The simulator knows all of those, so none of them may be learned as a drop.
"""

import numpy as np
from scipy import ndimage

from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.io.recording.range_images import RangeImages

ENCLOSING_ELEVATION = np.radians(5)  # the window that must find a surface on all sides of a hole
ENCLOSING_TURN = 9 / 512
BELOW_HORIZON = np.radians(-2.9)  # from a vehicle, lower rays hit something within range
SILENT = 0.05  # a beam is dead if it has under this fraction of its neighbours' returns
CLOSE = 1.25  # a surface within this multiple of the minimum range may dip inside it
MOST_MIN_RANGE = 1.0  # metres
NEW_VIEW = 0.15  # the fraction of the returns that must move by 5% for a scan to show another view
FEWEST_VIEWS = 4  # that tell the vehicle from dark surfaces
_ROUND_THE_SEAM = "nearest", "wrap"


def enclosed(returned: Array, elevation: Array) -> Array:
    """The returns, and the holes that they enclose.

    Args:
        returned: Beams x columns bool.
        elevation: Each beam's, in radians.
    """
    spacing = np.median(np.abs(np.diff(elevation))) if len(elevation) > 1 else np.inf
    rows = round(ENCLOSING_ELEVATION / max(spacing, 1e-3)) | 1
    window = rows, round(ENCLOSING_TURN * returned.shape[1]) | 1
    grown = ndimage.maximum_filter(returned, window, mode=_ROUND_THE_SEAM)
    return ndimage.minimum_filter(grown, window, mode=_ROUND_THE_SEAM)


def scored_pixels(images: RangeImages) -> Array:
    """The pixels on which a drop map is scored; scans x beams x columns bool.

    They are the returns and the enclosed holes. If the recording comes with an ego mask, all holes below the
    horizon count too, and no pixel of the mask does.
    """
    scored = np.stack([enclosed(image > 0, images.elevation) for image in images.range])
    if images.ego_mask is not None:
        scored |= (images.elevation < BELOW_HORIZON)[:, None]
        scored &= ~images.ego_mask
    return scored & images.covered[:, None]


def surface_pixels(images: RangeImages) -> Array:
    """The pixels that surely look at a surface which the sensor could measure; scans x beams x columns bool.

    A hole among them is a drop.
    """
    surface = scored_pixels(images)
    if images.ego_mask is None:
        surface &= ~ndimage.maximum_filter(find_ego_mask(images), 5, mode=_ROUND_THE_SEAM)
    window = 3, round(ENCLOSING_TURN * images.range.shape[2]) | 1
    for drive in np.unique(images.drive):
        scans = np.flatnonzero(images.drive == drive)
        ranges = images.range[scans]
        min_range = np.min(ranges, where=ranges > 0, initial=MOST_MIN_RANGE)
        alive = ~silent_beams(ranges)[:, None]
        for scan, image in zip(scans, ranges, strict=True):
            close = (image > 0) & (image < CLOSE * min_range)
            surface[scan] &= alive & ~ndimage.maximum_filter(close, window, mode=_ROUND_THE_SEAM)
    return surface


def silent_beams(ranges: Array) -> Array:
    """For each beam of scans x beams x columns, whether it returns next to nothing beside its neighbours."""
    returns = np.count_nonzero(ranges, axis=(0, 2))
    return returns <= SILENT * ndimage.median_filter(returns, 5, mode="mirror")


def distinct_views(ranges: Array, least: float = NEW_VIEW) -> Array:
    """The indices of the scans that differ from the one chosen before. A standing sensor has one view.

    Args:
        ranges: Scans x beams x columns, in metres.
        least: The fraction of the returns that must have moved.
    """
    views = [0]
    for scan in range(1, len(ranges)):
        before = ranges[views[-1]]
        both = (before > 0) & (ranges[scan] > 0)
        moved = both & (np.abs(ranges[scan] - before) > 0.05 * before)
        if moved.sum() > least * both.sum():
            views.append(scan)
    return np.array(views)


def find_ego_mask(images: RangeImages) -> Array:
    """The rays that the recording vehicle blanks, with no margin; beams x columns bool.

    Such a ray misses in most views, though a surface should be there: it looks below the horizon, or its
    beam mostly returns in other directions. Too few views give an empty mask.
    """
    views = distinct_views(images.range)
    if len(views) < FEWEST_VIEWS:
        return np.zeros(images.range.shape[1:], bool)
    covered = images.covered[views, None]
    recorded = covered.sum(axis=0)
    missed = ((images.range[views] == 0) & covered).sum(axis=0) / np.maximum(recorded, 1)
    # Few views may all see something dark in one direction, so they must agree more.
    most_views = np.minimum(0.5 + 1.5 / np.sqrt(np.maximum(recorded, 1)), 0.99)
    low = (images.elevation < BELOW_HORIZON)[:, None] & (missed > most_views)
    high = (np.median(missed, axis=1, keepdims=True) < 0.25) & (missed > 0.99)
    return (low | high) & (recorded >= FEWEST_VIEWS)
