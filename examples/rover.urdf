<?xml version="1.0"?>
<!-- A small car with a mast for its LiDAR. -->
<robot name="rover">
  <link name="base_link">
    <visual>
      <origin xyz="0 0 0.5"/>
      <geometry><box size="2.4 1.4 0.8"/></geometry>
      <material name="car_paint"/>
    </visual>
    <visual>
      <origin xyz="0 0 1.25"/>
      <geometry><cylinder radius="0.03" length="0.7"/></geometry>
      <material name="steel"/>
    </visual>
  </link>
  <link name="top">
    <visual><geometry><cylinder radius="0.06" length="0.1"/></geometry></visual>
  </link>
  <joint name="top_joint" type="fixed">
    <parent link="base_link"/>
    <child link="top"/>
    <origin xyz="0 0 1.7"/>
  </joint>
</robot>
