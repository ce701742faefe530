# Velodyne HDL-32E at 10 Hz, by laser id.
format: 2
columns: 2170
elevations_deg: [-30.67, -9.33, -29.33, -8, -28, -6.67, -26.67, -5.33, -25.33, -4, -24, -2.67, -22.67,
  -1.33, -21.33, 0, -20, 1.33, -18.67, 2.67, -17.33, 4, -16, 5.33, -14.67, 6.67, -13.33, 8, -12, 9.33,
  -10.67, 10.67]
time_offsets_us: [0, 1.152, 2.304, 3.456, 4.608, 5.76, 6.912, 8.064, 9.216, 10.368, 11.52, 12.672, 13.824,
  14.976, 16.128, 17.28, 18.432, 19.584, 20.736, 21.888, 23.04, 24.192, 25.344, 26.496, 27.648, 28.8,
  29.952, 31.104, 32.256, 33.408, 34.56, 35.712]
max_range: 100
min_range: 0.9
wavelength_nm: 903
divergence_mrad: [2.8, 2.8]
backscatter_gain: 0.014
focus: 0.0289
velodyne_model: hdl32e
# Its response is that of vlp16, without its lasers' differences: no scans were at hand.
speckle: 0.025
intensity_noise: 0.216
intensity_floor: 0.0
intensity_step: 1
