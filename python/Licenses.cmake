# The notices of what a wheel bundles, from the packages that it is built with.

# ck_install_license(<name> <component> <file>...)
#
# Installs CK_LICENSE_<name>, or else the first of the files that exists.
function(ck_install_license name component)
  foreach(file ${CK_LICENSE_${name}} ${ARGN})
    if(EXISTS ${file})
      install(FILES ${file} RENAME ${name}.txt
        DESTINATION ck_mlir/licenses COMPONENT ${component})
      return()
    endif()
  endforeach()
  message(WARNING "The wheel lacks the licence of ${name}. Before you pass it "
    "on, build it with -C cmake.define.CK_LICENSE_${name}=<file>.")
endfunction()

set(doc /usr/share/doc)
set(common /usr/share/common-licenses)

file(GLOB notice ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
ck_install_license(nanobind runtime ${notice})
ck_install_license(nlohmann-json runtime ${doc}/nlohmann-json3-dev/copyright)
# nanobind's hash table has its notice only at the top of its source.
file(READ ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h notice)
string(REGEX REPLACE "\\*/.*" "*/\n" notice "${notice}")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin-map.txt "${notice}")
ck_install_license(robin-map runtime ${CMAKE_CURRENT_BINARY_DIR}/robin-map.txt)

# LLVM's notice covers MLIR, LLD and libclc, and refers to the other two.
foreach(component simulator compiler)
  ck_install_license(LLVM ${component} ${doc}/llvm-${LLVM_VERSION_MAJOR}/copyright)
  ck_install_license(Apache-2.0 ${component} ${common}/Apache-2.0)
  ck_install_license(BSD ${component} ${common}/BSD)
endforeach()

cmake_path(GET CK_OCML_BITCODE PARENT_PATH bitcode)
ck_install_license(ROCm-Device-Libs compiler
  ${bitcode}/../../share/doc/ROCm-Device-Libs/LICENSE.TXT
  ${doc}/rocm-device-libs/copyright)
ck_install_license(zlib compiler ${doc}/zlib1g/copyright)
ck_install_license(zstd compiler ${doc}/libzstd1/copyright)
