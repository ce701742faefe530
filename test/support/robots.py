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


def lidar_tag(name="laser", *, kind="gpu_lidar", samples=360, more="", vertical="", reach=12, rate=5):
    """A planar scanner's tag, unless it gets a `vertical` element. `more` is further XML in it."""
    horizontal = f"<samples>{samples}</samples><min_angle>-1.5</min_angle><max_angle>2</max_angle>"
    return f"""<sensor name="{name}" type="{kind}"><update_rate>{rate}</update_rate>{more}
      <ray><scan><horizontal>{horizontal}</horizontal>{vertical}</scan>
        <range><min>0.12</min><max>{reach}</max></range><noise><stddev>0.02</stddev></noise></ray></sensor>"""


def cart(tag=None, *, body='<box size="0.6 0.4 0.2"/>', extra=""):
    """A cart 0.6 m long on wheels of 0.1 m radius. Its base is at the axle, its LiDAR 0.3 m higher."""
    wheels = "".join(
        f"""<link name="{side}"><collision><origin rpy="1.5707963 0 0"/>
          <geometry><cylinder radius="0.1" length="0.04"/></geometry></collision></link>
        <joint name="{side}_wheel" type="continuous"><parent link="base_link"/><child link="{side}"/>
          <origin xyz="0 {y} 0"/><axis xyz="0 1 0"/></joint>"""
        for side, y in (("left", 0.15), ("right", -0.15))
    )
    return f"""<robot name="cart">
      <link name="base_link"><collision><origin xyz="0 0 0.03"/><geometry>{body}</geometry></collision></link>
      {wheels}<link name="laser_link"/>
      <joint name="mast" type="fixed">
        <parent link="base_link"/><child link="laser_link"/><origin xyz="0.1 0 0.3"/></joint>
      <gazebo reference="laser_link">{lidar_tag() if tag is None else tag}</gazebo>{extra}
    </robot>"""
