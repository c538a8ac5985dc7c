//===- CudaTest.cpp - Drivers of different ages ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Fixtures.h"

#include <dlfcn.h>

using namespace ckrt;
using namespace ckrt::test;

static CKStatus open(int version, int capability,
                     std::unique_ptr<Device> &device) {
  const char *path = version < 12000 ? CUDA_11 : CUDA_12;
  void *driver = dlopen(path, RTLD_LAZY);
  *static_cast<int *>(dlsym(driver, "driverVersion")) = version;
  *static_cast<int *>(dlsym(driver, "capability")) = capability;
  return openCudaDevice(path, 0, device);
}

TEST(Cuda, TheTargetFollowsTheChipAndTheDriver) {
  const std::tuple<int, int, std::string> cases[] = {
      {11080, 80, "sm_80"}, {11080, 89, "sm_86"},  {11080, 90, "sm_80"},
      {12060, 90, "sm_80"}, {12080, 90, "sm_90a"}, {13000, 120, "sm_86"}};
  for (const auto &[version, capability, target] : cases) {
    SCOPED_TRACE(testing::Message() << version << " " << capability);
    std::unique_ptr<Device> device;
    ASSERT_EQ(open(version, capability, device), CKStatusSuccess);
    EXPECT_EQ(device->getTarget(), target);
    EXPECT_TRUE(device->runs("sm_80"));
    EXPECT_EQ(device->runs("sm_86"), capability > 80);
    EXPECT_EQ(device->runs("sm_90a"), target == "sm_90a");
  }
}

TEST(Cuda, ADriverThatIsTooOldIsNamed) {
  std::unique_ptr<Device> device;
  EXPECT_TRUE(fails(open(11040, 80, device), CKStatusNoDevice,
                    "is for CUDA 11.4, but 11.8 is the least"));

  ASSERT_EQ(open(12040, 90, device), CKStatusSuccess);
  Program program;
  ASSERT_EQ(program.load(wrapPlan(versionOnePlan)), CKStatusSuccess);
  program.plan.target = "sm_90a";
  EXPECT_TRUE(fails(Module(*device, program).load(), CKStatusUnsupported,
                    "CUDA 12.4; sm_90a needs one for 12.8"));
}
