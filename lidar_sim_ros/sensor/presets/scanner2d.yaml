# A generic planar scanner, which turns the way a LaserScan counts.
format: 2
columns: 1440
elevations_deg: [0]
start_deg: -180
clockwise: false
max_range: 30
min_range: 0.1
housing_radius: 0.05
range_at_10: 18
range_at_80: 40
range_step: 0.001
# Its response is that of xt32, without its lasers' differences: no scans were at hand.
speckle: 0.032
intensity_noise: 0.0
intensity_floor: 0.0
intensity_step: 1
