cmake_minimum_required(VERSION 3.20)
project(lerobot_sim_ros)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)
include(interfaces/wheels.cmake)

file(GLOB interfaces RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES sensor_msgs std_msgs)

install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

# setup.py installs the Python sources and the programs itself, with the right interpreter.
if(NOT FROM_SETUP_PY)
  # rosidl owns the Python package of this name, so our sources go into its folder.
  install(
    DIRECTORY ${PROJECT_NAME}/ DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}"
    FILES_MATCHING PATTERN "*.py" PATTERN "*.j2" PATTERN "*.css" PATTERN "*.js" PATTERN "py.typed"
    PATTERN __pycache__ EXCLUDE PATTERN msg EXCLUDE PATTERN srv EXCLUDE)
  install(PROGRAMS scripts/lerobot-sim-ros DESTINATION bin)
endif()
foreach(node sim policy evaluator director recorder bag_writer)
  install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
