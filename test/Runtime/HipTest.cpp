//===- HipTest.cpp - Our use of HIP against the real one ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HipApi.h"

#include "Fixtures.h"

#include <hip/hip_runtime_api.h>

#include <filesystem>
#include <type_traits>

using namespace ckrt;
using namespace ckrt::test;

namespace {
/// What is left of a type in the calling convention and in our declarations.
template <typename T>
struct Erased : std::conditional<std::is_enum_v<T>, int, T> {};
template <typename T>
struct Erased<T *> {
  using type =
      std::conditional_t<std::is_class_v<T>, void, typename Erased<T>::type> *;
};

template <typename Result, typename... Parameters>
struct Erased<Result(Parameters...)> {
  using type =
      typename Erased<Result>::type(typename Erased<Parameters>::type...);
};
} // namespace

namespace ckrt::hip {
#define CK_CHECK(name, result, parameters)                                     \
  static_assert(                                                               \
      std::is_same_v<Erased<decltype(::name)>::type, result parameters>);
CK_HIP_FUNCTIONS(CK_CHECK)
#undef CK_CHECK
} // namespace ckrt::hip

TEST(Hip, ConstantsAgreeWithTheHeaders) {
  EXPECT_EQ(hip::attributeMultiprocessorCount,
            hipDeviceAttributeMultiprocessorCount);
  EXPECT_EQ(hip::memcpyDefault, hipMemcpyDefault);
  EXPECT_EQ(hip::BufferPointer, uintptr_t(HIP_LAUNCH_PARAM_BUFFER_POINTER));
  EXPECT_EQ(hip::BufferSize, uintptr_t(HIP_LAUNCH_PARAM_BUFFER_SIZE));
  EXPECT_EQ(hip::End, uintptr_t(HIP_LAUNCH_PARAM_END));
  EXPECT_EQ(hip::propertiesVersions[HIP_VERSION_MAJOR < 6].archNameOffset,
            offsetof(hipDeviceProp_t, gcnArchName));
  EXPECT_EQ(hip::archNameSize, sizeof(hipDeviceProp_t::gcnArchName));
  EXPECT_GE(hip::maxPropertiesSize, sizeof(hipDeviceProp_t));
}

TEST(Hip, TargetIdsMustAgreeOnWhatBothName) {
  const char *device = "gfx90a:sramecc+:xnack-";
  for (const char *code : {"gfx90a", "gfx90a:xnack-", device})
    EXPECT_TRUE(hip::isCompatible(code, device)) << code;
  for (const char *code :
       {"gfx90", "gfx942", "gfx90a:sramecc-", "gfx90a:sramecc+:xnack+"})
    EXPECT_FALSE(hip::isCompatible(code, device)) << code;
}

TEST(Hip, TheRealLibraryAnswers) {
  bool hasGpu = std::filesystem::exists("/dev/kfd");
  std::unique_ptr<Device> device;
  EXPECT_TRUE(fails(openHipDevice(nullptr, hasGpu ? 1 << 20 : 0, device),
                    CKStatusNoDevice, "HIP finds"));
  EXPECT_EQ(device, nullptr);
}

TEST(Hip, OtherLibrariesAreRefused) {
  std::unique_ptr<Device> device;
  EXPECT_TRUE(fails(openHipDevice("./absent.so", 0, device), CKStatusNoDevice,
                    "cannot load HIP"));
  EXPECT_TRUE(fails(openHipDevice("libm.so.6", 0, device), CKStatusNoDevice,
                    "lacks hip"));
}
