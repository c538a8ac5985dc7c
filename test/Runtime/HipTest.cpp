//===- HipTest.cpp - Our use of HIP against the real one ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HipApi.h"

#include "Erased.h"
#include "Fixtures.h"

#include <hip/hip_runtime_api.h>

#include <bit>
#include <dlfcn.h>
#include <filesystem>

using namespace ckrt;
using namespace ckrt::test;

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
  EXPECT_EQ(hip::attributePageableMemoryAccess,
            hipDeviceAttributePageableMemoryAccess);
  EXPECT_EQ(hip::pointerOnDevice, HIP_POINTER_ATTRIBUTE_DEVICE_POINTER);
  EXPECT_EQ(hip::pointerOnHost, HIP_POINTER_ATTRIBUTE_HOST_POINTER);
  EXPECT_EQ(hip::pointerOwner, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_EQ(hip::pointerMemoryType, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE);
  EXPECT_EQ(hip::pointerFlags, HIP_POINTER_ATTRIBUTE_ACCESS_FLAGS);
  EXPECT_EQ(hip::getHostMemoryType(HIP_VERSION), hipMemoryTypeHost);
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

TEST(Hip, PlainHostMemoryIsOutOfReach) {
  std::unique_ptr<Device> device;
  ASSERT_EQ(openHipDevice(SIMULATOR, 0, device), CKStatusSuccess);
  void *address = nullptr;
  ASSERT_EQ(device->allocate(64, address), CKStatusSuccess);
  char *last = static_cast<char *>(address) + 63;
  EXPECT_EQ(device->getDeviceAddress(last), last);
  EXPECT_TRUE(device->supportsAtomics(address));
  EXPECT_EQ(device->getDeviceAddress(&device), nullptr);
  device->release(address);
  EXPECT_EQ(device->getDeviceAddress(address), nullptr);
}

namespace {
/// The first GPU, while the second is current. See TwoGpuHip.c for addresses.
struct TwoGpus : testing::Test {
  void SetUp() override {
    ASSERT_EQ(openHipDevice(TWO_GPU_HIP, 0, device), CKStatusSuccess);
  }

  /// The caller must find its device still current, and no error of ours.
  void expectUndisturbed() {
    void *hip = dlopen(TWO_GPU_HIP, RTLD_LAZY);
    int current = 0;
    auto getDevice =
        reinterpret_cast<decltype(&::hipGetDevice)>(dlsym(hip, "hipGetDevice"));
    auto getLastError = reinterpret_cast<decltype(&::hipGetLastError)>(
        dlsym(hip, "hipGetLastError"));
    EXPECT_EQ(getDevice(&current), hipSuccess);
    EXPECT_EQ(current, 1);
    EXPECT_EQ(getLastError(), hipSuccess);
  }

  std::unique_ptr<Device> device;
};
} // namespace

TEST_F(TwoGpus, AddressesAreThoseOfOurDevice) {
  const std::pair<uintptr_t, uintptr_t> cases[] = {
      {0x1008, 0x1008},   {0x2000, 0},      {0x3000, 0x3000},
      {0x4008, 0x104008}, {0x5000, 0x5000}, {0x6000, 0}};
  for (auto [given, reached] : cases) {
    EXPECT_EQ(device->getDeviceAddress(std::bit_cast<void *>(given)),
              std::bit_cast<void *>(reached));
    expectUndisturbed();
  }
}

TEST_F(TwoGpus, AtomicsNeedCoarseGrainedMemory) {
  for (uintptr_t address : {0x1000, 0x3000, 0x4000, 0x5000, 0x6000}) {
    EXPECT_EQ(device->supportsAtomics(std::bit_cast<void *>(address)),
              address == 0x1000)
        << address;
    expectUndisturbed();
  }
}

TEST(Hip, OtherLibrariesAreRefused) {
  std::unique_ptr<Device> device;
  EXPECT_TRUE(fails(openHipDevice("./absent.so", 0, device), CKStatusNoDevice,
                    "cannot load HIP"));
  EXPECT_TRUE(fails(openHipDevice("libm.so.6", 0, device), CKStatusNoDevice,
                    "lacks hip"));
}
