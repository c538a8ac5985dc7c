include(CKTesting)

add_subdirectory(Runtime)
add_subdirectory(Reference)
add_subdirectory(Runner)
