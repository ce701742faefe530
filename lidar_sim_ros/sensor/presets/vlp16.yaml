# Velodyne VLP-16 at 10 Hz, by laser id.
format: 1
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
