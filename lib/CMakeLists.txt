add_subdirectory(Runtime)
add_subdirectory(Compiler)
add_subdirectory(Dialect/CK)
add_subdirectory(Target)
