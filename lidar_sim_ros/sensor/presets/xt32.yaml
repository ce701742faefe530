# Hesai PandarXT-32 at 10 Hz, by channel. Hesai's azimuth zero is +y.
format: 1
columns: 2000
elevations_deg: [15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, -1, -2, -3, -4, -5, -6, -7, -8, -9,
  -10, -11, -12, -13, -14, -15, -16]
time_offsets_us: [0, 1.512, 3.024, 4.536, 6.048, 7.56, 9.072, 10.584, 12.096, 13.608, 15.12, 16.632, 18.144,
  19.656, 21.168, 22.68, 24.192, 25.704, 27.216, 28.728, 30.24, 31.752, 33.264, 34.776, 36.288, 37.8,
  39.312, 40.824, 42.336, 43.848, 45.36, 46.872]
start_deg: 90
max_range: 120
min_range: 0.05
housing_radius: 0.05
range_at_10: 80
range_at_80: 150
noise_floor: 0.005
noise_at_limit: 0.015
range_step: 0.004
