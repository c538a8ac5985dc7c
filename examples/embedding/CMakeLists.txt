# A project of its own: cmake -S . -B build -DCMAKE_PREFIX_PATH=<ck-mlir's prefix>
cmake_minimum_required(VERSION 3.25)
project(embedding LANGUAGES C CXX)

option(WITH_MLIR "Also build the tool that needs MLIR" ON)

find_package(ck_mlir 0.1 REQUIRED COMPONENTS compiler runtime)
add_executable(compile compile.c)
target_link_libraries(compile PRIVATE ck_mlir::compiler ck_mlir::runtime)

if(WITH_MLIR)
  find_package(ck_mlir 0.1 REQUIRED COMPONENTS mlir)
  add_executable(my-compiler my-compiler.cpp)
  target_link_libraries(my-compiler PRIVATE ck_mlir::passes)
endif()
