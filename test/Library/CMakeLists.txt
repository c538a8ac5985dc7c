# test_library.py builds these against an installed package. This gives
# clang-tidy their commands.
set(clients ${PROJECT_SOURCE_DIR}/examples/client)
file(GLOB sources ${clients}/*.cpp)
ck_mlir_add_library(own_kernels SOURCES ${clients}/dense.mlir GPU_TARGETS gfx942)
add_library(CKClients OBJECT EXCLUDE_FROM_ALL Families.cpp Types.cpp ${sources})
target_compile_definitions(CKClients PRIVATE ACTIVATION=Tanh PER_CHANNEL=1)
target_include_directories(CKClients PRIVATE ${clients} ${PROJECT_SOURCE_DIR}/library/include)
target_link_libraries(CKClients PRIVATE own_kernels)
set_target_properties(own_kernels PROPERTIES EXCLUDE_FROM_ALL ON)
