# In the ROS wheels these targets name include folders that do not exist, which CMake refuses.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target IN LISTS imported)
  set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
endforeach()
