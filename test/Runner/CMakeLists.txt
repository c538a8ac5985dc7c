add_library(IdleHip MODULE IdleHip.c)
target_link_libraries(IdleHip PRIVATE ckhipsim)
target_link_options(IdleHip PRIVATE LINKER:--no-as-needed)
set_target_properties(IdleHip PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
