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
intensity_gains: [1.056, 0.951, 1.037, 0.995, 0.848, 1.039, 1.087, 0.934, 1.202, 0.911, 1.021, 0.866, 0.929,
  1.094, 1.007, 1.023]
intensity_offsets: [0.18, -0.5, 1.19, -0.81, -1.14, 1.05, -0.03, 1.45, -2.86, 2.01, -0.5, 0.34, 0.39, -1.0,
  -2.09, 2.34]
speckle: 0.025
intensity_noise: 0.216
intensity_floor: 0.0
intensity_step: 1
range_errors: [0.0207, -0.0076, -0.0036, -0.0102, -0.0068, -0.0011, -0.0081, 0.0158, 0.0092, -0.0007, 0.0007,
  -0.0043, -0.0118, 0.0012, 0.0031, 0.0036]
elevation_errors_deg: [-0.005, 0.004, 0.0, 0.014, -0.029, 0.03, -0.022, -0.007, 0.029, -0.017, 0.002, 0.005,
  -0.002, -0.006, -0.001, 0.005]
