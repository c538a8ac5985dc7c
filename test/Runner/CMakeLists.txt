foreach(name IdleHip LossyHip)
  add_library(${name} MODULE ${name}.c)
  target_link_libraries(${name} PRIVATE ckhipsim)
  target_link_options(${name} PRIVATE LINKER:--no-as-needed)
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
