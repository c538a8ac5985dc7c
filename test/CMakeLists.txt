include(CKTesting)

add_subdirectory(Runtime)
