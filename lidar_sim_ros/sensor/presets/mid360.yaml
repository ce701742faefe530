# Livox Mid-360. The pattern is an approximation: for the true one, load Livox's recording of it.
format: 2
pattern: rosette
points_per_second: 200000
lines: 4
max_range: 100
min_range: 0.1
housing_radius: 0.07
range_at_10: 40
range_at_80: 70
noise_floor: 0.015
range_step: 0.001
# Its response is that of xt32, without its lasers' differences: no scans were at hand.
speckle: 0.032
intensity_noise: 0.0
intensity_floor: 0.0
intensity_step: 1
