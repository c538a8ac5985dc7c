add_subdirectory(ck-opt)
add_subdirectory(ck-run)
add_subdirectory(ck-translate)
