//===- LaunchTest.cpp - Checking and submitting calls ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Call.h"

#include "Fixtures.h"
#include "IdleDevice.h"

#include <cstdlib>

using namespace ckrt;
using namespace ckrt::test;

static size_t numAllocations = 0;

void *operator new(size_t size) {
  ++numAllocations;
  return std::malloc(size);
}
void operator delete(void *pointer) noexcept { std::free(pointer); }
void operator delete(void *pointer, size_t) noexcept { std::free(pointer); }

/// The runtime never looks behind a device address.
alignas(256) static char memory[1 << 20];

namespace {
/// Remembers the first launch, and counts all.
struct RecordingDevice final : IdleDevice {
  bool runs(std::string_view code) const override { return code == "gfx942"; }
  void *getDeviceAddress(void *address) const override {
    bool isKnown = uintptr_t(address) - uintptr_t(memory) < sizeof(memory);
    return isKnown ? static_cast<char *>(address) + shift : nullptr;
  }
  bool supportsAtomics(void *) const override { return isCoarseGrained; }
  CKStatus getGlobal(Handle, const char *, void *&address) override {
    address = memory + 900000;
    return {};
  }
  CKStatus launch(Handle, const Launch &, Extents extents, Arguments given,
                  Handle onStream) override {
    std::span<std::byte> bytes = given.bytes;
    if (numLaunches++ == 0) {
      grid = extents;
      stream = onStream;
      EXPECT_EQ(bytes.size(), sizeof(packed));
      std::memcpy(&packed, bytes.data(), sizeof(packed));
    }
    return {};
  }

  int shift = 0;
  bool isCoarseGrained = true;
  int numLaunches = 0;
  Extents grid = {};
  Handle stream = nullptr;
  struct {
    char *pointers[4];
    uint32_t words[4];
  } packed = {};
};

struct Launching : testing::Test {
  void SetUp() override {
    ASSERT_EQ(program.load(wrapPlan(versionOnePlan)), CKStatusSuccess);
    ASSERT_EQ(module.load(), CKStatusSuccess);
    setRows(100);
  }

  void setRows(int64_t rows) {
    int64_t shape[] = {rows, 64};
    double alpha = 2;
    int8_t beta = -3;
    arguments[0] = ckTensor(CKTypeF16, 2, shape, memory);
    arguments[1] = ckTensor(CKTypeF16, 2, shape, memory + 100000);
    arguments[2] = ckScalar(CKTypeF64, &alpha);
    arguments[3] = ckScalar(CKTypeI8, &beta);
    result = ckTensor(CKTypeF16, 2, shape, memory + 200000);
  }

  CKStatus launch() {
    return module.launch(program.plan.functions[0], arguments, {&result, 1},
                         workspace, workspaceSize, &device);
  }

  /// Also starts afresh for the next mistake.
  testing::AssertionResult isRefused(std::string_view reason) {
    auto answer = fails(launch(), CKStatusUnsupported, reason);
    EXPECT_EQ(device.numLaunches, 0);
    setRows(100);
    return answer;
  }

  RecordingDevice device;
  Program program;
  Module module{device, program};
  CKValue arguments[4] = {}, result = {};
  char *workspace = memory + 512000;
  size_t workspaceSize = 6400;
};
} // namespace

TEST_F(Launching, PacksEveryKindOfArgumentWithoutAllocating) {
  result.strides[0] = 72;
  size_t before = numAllocations;
  ASSERT_EQ(launch(), CKStatusSuccess) << ckGetLastError();
  EXPECT_EQ(numAllocations, before);
  EXPECT_EQ(device.numLaunches, 1);
  EXPECT_EQ(device.grid, (Device::Extents{2, 1, 1}));
  EXPECT_EQ(device.stream, &device);
  char *pointers[] = {memory, memory + 200064, workspace + 1, memory + 900064};
  uint32_t words[] = {72, 0xffffffff, 0x40000000, 0xfd};
  EXPECT_TRUE(std::ranges::equal(device.packed.pointers, pointers));
  EXPECT_TRUE(std::ranges::equal(device.packed.words, words));
}

TEST_F(Launching, KernelsGetTheDevicesAddresses) {
  device.shift = 4096;
  ASSERT_EQ(launch(), CKStatusSuccess) << ckGetLastError();
  char *pointers[] = {memory + 4096, memory + 204160, workspace + 4097,
                      memory + 900064};
  EXPECT_TRUE(std::ranges::equal(device.packed.pointers, pointers));
}

TEST_F(Launching, OnlyAtomicsThatRunNeedACoarseGrainedWorkspace) {
  device.isCoarseGrained = false;
  program.plan.functions[0].launches[1].hasAtomics = true;
  arguments[0].data = memory + 2;
  EXPECT_TRUE(isRefused("must come from hipMalloc"));
  EXPECT_EQ(launch(), CKStatusSuccess) << ckGetLastError();
}

TEST_F(Launching, GuardsSeeAlignment) {
  arguments[0].data = memory + 2;
  ASSERT_EQ(launch(), CKStatusSuccess);
  EXPECT_EQ(device.numLaunches, 2);
}

TEST_F(Launching, EmptyTensorsNeedNoBuffers) {
  setRows(0);
  arguments[0].data = arguments[1].data = result.data = workspace = nullptr;
  ASSERT_EQ(launch(), CKStatusSuccess) << ckGetLastError();
  EXPECT_EQ(device.numLaunches, 0);
}

TEST_F(Launching, QueryDescribesResults) {
  Call call(program.plan.functions[0], 1, arguments);
  ASSERT_EQ(call.query({&result, 1}), CKStatusSuccess);
  EXPECT_STREQ(describe(result).get(), "tensor<100x64xf16>");
  EXPECT_EQ(result.strides[0], 64);
  EXPECT_EQ(result.data, nullptr);
  EXPECT_EQ(call.getWorkspaceSize(), 6400u);
  EXPECT_TRUE(fails(call.query({}), CKStatusUnsupported, "has 1 result, but"));
}

TEST_F(Launching, RefusesWrongArguments) {
  arguments[0].type = CKTypeBF16;
  EXPECT_TRUE(isRefused("argument 0 of 'axpy' must be tensor<?x64xf16>, but is "
                        "tensor<100x64xbf16>"));
  arguments[1].shape[1] = 63;
  EXPECT_TRUE(isRefused("but is tensor<100x63xf16>"));
  arguments[1].shape[0] = -1;
  EXPECT_TRUE(isRefused("but is tensor<-1x64xf16>"));
  arguments[1].rank = CKMaxRank + 1;
  EXPECT_TRUE(isRefused("invalid rank"));
  arguments[2] = arguments[3];
  EXPECT_TRUE(isRefused("must be f64, but is i8"));
  arguments[1].shape[0] = 99;
  EXPECT_TRUE(isRefused("rows differ: 100 and 99"));
  arguments[1].strides[0] = 65;
  EXPECT_TRUE(isRefused("must have strides [64, 1], but has [65, 1]"));
  arguments[0].strides[0] = -64;
  EXPECT_TRUE(isRefused("none negative"));
  arguments[0].strides[0] = INT64_MAX / 2;
  EXPECT_TRUE(isRefused("strides that overflow"));
  arguments[0].data = memory + 1;
  EXPECT_TRUE(isRefused("aligned to its element size"));
  arguments[0].data = nullptr;
  EXPECT_TRUE(isRefused("null address"));
  result.shape[0] = 50;
  EXPECT_TRUE(isRefused("result 0 of 'axpy' must be tensor<100x64xf16>"));
  setRows(INT64_MAX / 8);
  EXPECT_TRUE(isRefused("is too large"));
  setRows(int64_t(1) << 30);
  EXPECT_TRUE(isRefused("16777216 workgroups on grid axis 0"));
}

TEST_F(Launching, RefusesWrongWorkspaces) {
  workspaceSize = 6399;
  EXPECT_TRUE(isRefused("6400 bytes of workspace, but was given 6399"));
  workspaceSize = 6400;
  workspace += 128;
  EXPECT_TRUE(isRefused("aligned to 256"));
  workspace = memory + 256;
  EXPECT_TRUE(isRefused("argument 0 of 'axpy' overlaps the workspace"));
}

TEST_F(Launching, RefusesMemoryThatTheDeviceCannotReach) {
  alignas(256) static char elsewhere[1 << 14];
  arguments[1].data = elsewhere;
  EXPECT_TRUE(isRefused("argument 1 of 'axpy' is not in memory that"));
  result.data = elsewhere;
  EXPECT_TRUE(isRefused("result 0 of 'axpy' is not in memory that"));
  workspace = elsewhere;
  EXPECT_TRUE(isRefused("the workspace of 'axpy' is not in memory that"));
}

TEST_F(Launching, RefusesOverlaps) {
  result.strides[0] = 63;
  EXPECT_TRUE(isRefused("overlaps itself"));
  result.data = arguments[0].data;
  EXPECT_TRUE(isRefused("overlaps argument 0, which it is not an alias of"));
  result.data = memory + 100002;
  EXPECT_TRUE(isRefused("overlaps argument 1 without having the same"));
  arguments[0].strides[0] = result.strides[0] = 128;
  result.data = memory + 126;
  EXPECT_TRUE(isRefused("overlaps argument 0"));
  arguments[0].strides[0] = result.strides[0] = 128;
  result.data = memory + 130;
  EXPECT_TRUE(isRefused("overlaps argument 0"));
}

TEST_F(Launching, AllowsAliasesBroadcastsAndColumnsOfOneBuffer) {
  result.data = arguments[1].data;
  arguments[0].strides[0] = 0;
  EXPECT_EQ(launch(), CKStatusSuccess) << ckGetLastError();
  arguments[0].strides[0] = result.strides[0] = 128;
  result.data = memory + 128;
  EXPECT_EQ(launch(), CKStatusSuccess) << ckGetLastError();
}

TEST_F(Launching, RefusesForeignFunctionsAndDevices) {
  Program other;
  ASSERT_EQ(other.load(wrapPlan(replace(versionOnePlan, "gfx942", "gfx90a"))),
            CKStatusSuccess);
  EXPECT_TRUE(fails(module.launch(other.plan.functions[0], arguments,
                                  {&result, 1}, workspace, 6400, nullptr),
                    CKStatusInvalidCall, "another program"));
  EXPECT_TRUE(
      fails(Module(device, other).load(), CKStatusUnsupported, "for gfx90a"));
}
