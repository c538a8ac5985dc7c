file(CONFIGURE OUTPUT Version.h CONTENT "#define CK_VERSION \"@PROJECT_VERSION@\"\n")

add_subdirectory(Compiler)
add_subdirectory(Conversion)
add_subdirectory(Dialect/CK/TransformOps)
foreach(dialect CK Kernel Lane Plan Tile Wave)
  add_subdirectory(Dialect/${dialect}/IR)
  add_subdirectory(Dialect/${dialect}/Transforms)
endforeach()
