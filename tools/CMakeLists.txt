add_subdirectory(ck-opt)
