cmake_minimum_required(VERSION 3.20)
project(control_msgs)
set(dependencies action_msgs builtin_interfaces sensor_msgs std_msgs trajectory_msgs)
include(../generate.cmake)
