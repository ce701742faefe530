<mujoco>
  <worldbody>
    <geom name="floor" type="plane" size="20 20 1"/>
    <body name="wooden_crate" pos="4 0 2">
      <freejoint/>
      <geom type="box" size="0.25 0.25 0.25"/>
    </body>
  </worldbody>
</mujoco>
