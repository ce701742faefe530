# Velodyne HDL-64E S3 at 10 Hz: an S2 that fires more slowly.
format: 1
preset: hdl64e
columns: 1736
time_offsets_us: [0, 1.3, 2.5, 3.7, 7.2, 8.5, 9.7, 10.9, 14.4, 15.7, 16.9, 18.1, 21.6, 22.9, 24.1, 25.3,
  28.8, 30.1, 31.3, 32.5, 36, 37.3, 38.5, 39.7, 43.2, 44.5, 45.7, 46.9, 50.4, 51.7, 52.9, 54.1]
