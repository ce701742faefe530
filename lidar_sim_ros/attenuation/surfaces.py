"""How bright a surface looks from the sensor: by its material, the angle, and the water on it."""

import math
from functools import lru_cache

import numpy as np

from lidar_sim_ros.attenuation.link_budget import eighth_power
from lidar_sim_ros.compute.arrays import Array
from lidar_sim_ros.compute.kernels import inline
from lidar_sim_ros.scene.materials import Material, MaterialTable

f32 = np.float32
# The columns of a surface table. Brightness is full down to a cosine of 1 / WIDENING.
REFLECTANCE, ROUGHNESS, GLOSS, WIDENING, WETS = range(5)
RETRO_WIDENING = 1 / math.cos(math.radians(40))
WATER_INDEX = f32(1.33)
LEVEL = f32(0.15)  # a surface is level if its cosine is this close to that of level ground
LONG_WAVE_NM = 1200
# For a cloud whose intensities are the apparent reflectances already: a thing, and the ground.
MEASURED = np.array([(1, 0, 0, 1, 0), (1, 0, 0, 1, 1)], f32)


@lru_cache(maxsize=16)
def surface_table(materials: MaterialTable, reflectances: str, wavelength_nm: float) -> Array:
    def row(m: Material) -> tuple:
        if reflectances == "huang":
            return m.reflectance if m.huang_reflectance is None else m.huang_reflectance, 0, 0, 1, m.wets
        long_wave = wavelength_nm > LONG_WAVE_NM and m.reflectance_1550 is not None
        gloss, widening = m.specular * (1 - m.transmittance), RETRO_WIDENING if m.reflectance > 1 else 1
        return m.reflectance_1550 if long_wave else m.reflectance, m.roughness, gloss, widening, m.wets

    return np.array([row(material) for material in materials], f32)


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
    """The share of a surface's echo that a film of water leaves, in the polarisation that enters best."""
    inner = f32(math.sqrt(f32(1) - (f32(1) - cosine * cosine) / (WATER_INDEX * WATER_INDEX)))
    amplitude = (WATER_INDEX * cosine - inner) / (WATER_INDEX * cosine + inner)
    fresnel = amplitude * amplitude
    return (f32(1) - fresnel) * (f32(1) - fresnel) / (f32(1) - min(reflectance, f32(0.99)) * fresnel)
