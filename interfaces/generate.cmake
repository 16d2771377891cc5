# Makes an interface package of the including project's folder. It sets `dependencies` first.
foreach(name ament_cmake rosidl_default_generators ${dependencies})
  find_package(${name} REQUIRED)
endforeach()
include("${CMAKE_CURRENT_LIST_DIR}/wheels.cmake")

file(GLOB interfaces RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" msg/*.msg action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${dependencies})
ament_export_dependencies(rosidl_default_runtime)
ament_package()
