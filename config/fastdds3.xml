<?xml version="1.0" encoding="UTF-8"?>
<!-- A shared-memory segment that holds several large clouds, with UDP beside it for other hosts. -->
<!-- As fastdds.xml, in the spelling of Fast DDS 3, which ROS has from Kilted on. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="lidar_sim_ros" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shm</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
  <!-- A lost message holds up the next ones until a heartbeat, which is otherwise 3 s away. -->
  <data_writer profile_name="lidar_sim_ros_publisher" is_default_profile="true">
    <times>
      <heartbeat_period>
        <sec>0</sec>
        <nanosec>200000000</nanosec>
      </heartbeat_period>
    </times>
  </data_writer>
</profiles>
