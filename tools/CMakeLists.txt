add_subdirectory(ck-opt)
add_subdirectory(ck-run)
