"""A robot with a mast behind its LiDAR, and an arm that can swing into view."""

URDF = """<?xml version="1.0"?>
<robot name="rover">
  <link name="base_link">
    <visual><origin xyz="0 0 0.2"/><geometry><box size="1.6 1 0.4"/></geometry></visual>
    <visual>
      <origin xyz="-0.7 0 1"/><geometry><box size="0.2 0.4 2"/></geometry><material name="steel"/>
    </visual>
  </link>
  <link name="housing"><visual><geometry><cylinder radius="0.15" length="0.3"/></geometry></visual></link>
  <link name="lidar"/>
  <link name="arm">
    <collision><origin xyz="0.5 0 0"/><geometry><sphere radius="0.2"/></geometry></collision>
  </link>
  <joint name="a" type="fixed">
    <parent link="base_link"/><child link="housing"/><origin xyz="0.4 0 1"/>
  </joint>
  <joint name="b" type="fixed"><parent link="housing"/><child link="lidar"/><origin xyz="0 0 0.05"/></joint>
  <joint name="c" type="revolute">
    <parent link="base_link"/><child link="arm"/><origin xyz="0.4 0.5 1.05" rpy="0 0 1.5707963"/>
  </joint>
</robot>"""
