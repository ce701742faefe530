# lidar-sim dataset --config examples/weather_ranges.yaml --frames 2000 -o weather
format: 1
sequence_length: 20
stride: 10                # every tenth sweep, so that frames differ more
sensor: [hdl64e, vlp32c, os1]
speed: {from: 3, to: 14}
mount: [0, 0, {from: 1.6, to: 2.1}, {from: -0.02, to: 0.02}, {from: -0.02, to: 0.02}, 0]
visibility: {one_of: [.inf, .inf, {from: 30, to: 1000, log: true}]}
rain: {one_of: [0, 0, {from: 1, to: 30}]}
