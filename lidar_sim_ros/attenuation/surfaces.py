"""How bright a surface looks from the sensor: by its material, the angle, and the water on it."""

import math

import numpy as np

from lidar_sim_ros.attenuation.link_budget import eighth_power
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.caches import cached_per_object
from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.scene.materials import Material, MaterialTable

f32 = np.float32
# The columns of a surface table. Brightness is full down to a cosine of 1 / WIDENING.
REFLECTANCE, ROUGHNESS, GLOSS, WIDENING, WETS = range(5)
RETRO_WIDENING = 1 / math.cos(math.radians(40))
WATER_INDEX = f32(1.33)
LEVEL = f32(0.15)  # a surface is level if its cosine is this close to that of level ground
LONG_WAVE_NM = 1200
# The table for an external cloud, whose reflectances are given. Row 1 is the ground, which can get wet.
EXTERNAL_SURFACES = np.array([(1, 0, 0, 1, 0), (1, 0, 0, 1, 1)], f32)


@cached_per_object
def surface_table(materials: MaterialTable, reflectances: str, long_wave: bool) -> Array:
    """Materials x 5 float32. `reflectances` is as in Physics; `long_wave` means beyond LONG_WAVE_NM."""
    if reflectances == "huang":
        return np.array([_huang_row(material) for material in materials], f32)
    return np.array([_realistic_row(material, long_wave) for material in materials], f32)


def _huang_row(material: Material) -> tuple:
    reflectance = material.reflectance if material.huang_reflectance is None else material.huang_reflectance
    return reflectance, 0, 0, 1, material.wets


def _realistic_row(material: Material, long_wave: bool) -> tuple:
    reflectance = material.reflectance
    if long_wave and material.reflectance_1550 is not None:
        reflectance = material.reflectance_1550
    gloss = material.specular * (1 - material.transmittance)
    widening = RETRO_WIDENING if material.reflectance > 1 else 1
    return reflectance, material.roughness, gloss, widening, material.wets


@inline
def apparent_reflectance(reflectance: f32, roughness: f32, gloss: f32, widening: f32, cosine: f32) -> f32:
    """Lambert's cosine, the facets that face the sensor (Oren and Nayar), and a glossy flash head on."""
    facing = min(cosine * widening, f32(1))
    square = facing * facing
    facing = square * square if widening > 1 else facing  # a retroreflector fades quickly past its angle
    flash = eighth_power(max(f32(2) * cosine * cosine - f32(1), f32(0)))
    apparent = reflectance * (facing + roughness * (f32(1) - facing * facing)) + gloss * flash
    return min(apparent, max(reflectance, f32(1)))


@inline
def water_film(reflectance: f32, cosine: f32) -> f32:
    """The fraction of a surface's echo that a film of water leaves, in the polarisation that enters best."""
    refracted_cosine = f32(math.sqrt(f32(1) - (f32(1) - cosine * cosine) / (WATER_INDEX * WATER_INDEX)))
    amplitude = (WATER_INDEX * cosine - refracted_cosine) / (WATER_INDEX * cosine + refracted_cosine)
    fresnel = amplitude * amplitude
    return (f32(1) - fresnel) * (f32(1) - fresnel) / (f32(1) - min(reflectance, f32(0.99)) * fresnel)
