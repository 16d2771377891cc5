<mujoco model="reach_arm">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <visual>
    <quality shadowsize="0" offsamples="0"/>
    <headlight ambient=".4 .4 .4"/>
  </visual>
  <asset>
    <texture name="sky" type="skybox" builtin="gradient" rgb1=".75 .85 1" rgb2=".2 .3 .5" width="32" height="32"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".75 .75 .75" rgb2=".6 .6 .65" width="64" height="64"/>
    <material name="tiles" texture="tiles" texrepeat="8 8"/>
  </asset>
  <default>
    <joint damping="2" armature=".01"/>
    <geom type="capsule" size=".02" rgba=".2 .4 .85 1" contype="0" conaffinity="0"/>
    <position kp="30"/>
  </default>
  <worldbody>
    <light pos="0 0 2"/>
    <geom type="plane" size="1 1 .1" material="tiles" rgba="1 1 1 1"/>
    <camera name="front" pos=".95 -.25 .55" xyaxes=".3 1 0 -.45 .135 1"/>
    <body name="target" mocap="true">
      <geom type="sphere" size=".025" rgba="1 0 0 1"/>
    </body>
    <body name="turret" gravcomp="1">
      <joint name="yaw" axis="0 0 1"/>
      <geom fromto="0 0 0 0 0 .1" size=".035" rgba=".25 .25 .3 1"/>
      <body name="upper_arm" pos="0 0 .1" gravcomp="1">
        <joint name="shoulder" axis="0 -1 0"/>
        <geom fromto="0 0 0 .25 0 0"/>
        <body name="forearm" pos=".25 0 0" gravcomp="1">
          <joint name="elbow" axis="0 -1 0"/>
          <geom fromto="0 0 0 .25 0 0" size=".015"/>
          <site name="tip" pos=".25 0 0"/>
          <camera name="wrist" pos=".1 0 .06" xyaxes="0 -1 0 .3 0 1" fovy="80"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="yaw" ctrlrange="-1.5 1.5"/>
    <position joint="shoulder" ctrlrange="0 1.8"/>
    <position joint="elbow" ctrlrange="-2.6 0"/>
  </actuator>
</mujoco>
