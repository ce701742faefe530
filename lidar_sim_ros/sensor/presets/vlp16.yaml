# Velodyne VLP-16 at 10 Hz, by laser id.
format: 2
columns: 1808
elevations_deg: [-15, 1, -13, 3, -11, 5, -9, 7, -7, 9, -5, 11, -3, 13, -1, 15]
time_offsets_us: [0, 2.304, 4.608, 6.912, 9.216, 11.52, 13.824, 16.128, 18.432, 20.736, 23.04, 25.344,
  27.648, 29.952, 32.256, 34.56]
max_range: 100
min_range: 0.4
wavelength_nm: 903
backscatter_gain: 0.014
focus: 0.04191
velodyne_model: vlp16
# Its response is one unit's, fitted to an indoor capture of Kitware's VeloView.
intensity_gains: [1.02, 0.949, 1.051, 1.017, 0.914, 1.01, 1.076, 0.893, 1.09, 0.966, 1.034, 0.933, 1.012,
  1.044, 0.967, 1.008]
intensity_offsets: [0.04, -0.2, 0.35, -0.26, 0.06, 0.01, -0.02, 0.34, -0.68, 0.44, -0.19, -0.05, 0.26, 0.33,
  -1.01, 0.42]
speckle: 0.025
intensity_noise: 0.216
intensity_floor: 0.0
intensity_step: 1
range_errors: [0.0165, -0.0082, -0.001, -0.0059, 0.0, 0.0009, -0.0161, 0.0122, 0.0066, -0.0008, 0.0024,
  -0.0013, -0.0087, 0.0017, 0.0012, 0.0002]
elevation_errors_deg: [-0.001, 0.002, 0.0, 0.001, -0.002, 0.002, -0.002, 0.0, 0.002, -0.002, 0.0, 0.002,
  0.001, -0.004, 0.0, 0.002]
