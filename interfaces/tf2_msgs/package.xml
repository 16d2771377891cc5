<?xml version="1.0"?>
<package format="3">
  <name>tf2_msgs</name>
  <version>0.1.0</version>
  <description>The types of tf2_msgs that lerobot_sim_ros uses, for the ROS wheels.</description>
  <maintainer email="maintainers@example.invalid">lerobot_sim_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>geometry_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
