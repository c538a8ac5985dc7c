add_subdirectory(Dialect/CK/IR)
add_subdirectory(Dialect/CK/Transforms)
