from lidar_sim_ros.cli.main import main

main()
