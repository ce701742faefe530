# Simulated scans, from which the ray-drop models learn geometry. Frames are 12 m apart.
outputs: range_images
sensor: [hdl64e, hdl64e, os1, pandar64, vlp32c]
ray_drop: none
sequence_length: 4
stride: 15
speed: 8
mount: [0, {from: -0.3, to: 0.3}, {from: 1.2, to: 2.2}, {from: -0.03, to: 0.03}, {from: -0.03, to: 0.03}, {from: -0.1, to: 0.1}]
