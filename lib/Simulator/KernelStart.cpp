//===- KernelStart.cpp - What a kernel finds when it starts ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "KernelStart.h"
#include "Syntax.h"
#include "Workgroup.h"

#include "llvm/ADT/StringSwitch.h"

using namespace ck::sim;
using namespace llvm::amdhsa;

//===----------------------------------------------------------------------===//
// Arguments
//===----------------------------------------------------------------------===//

static unsigned getGridRank(const Launch &launch) {
  for (unsigned rank : {3, 2})
    if (launch.grid[rank - 1] > 1 || launch.block[rank - 1] > 1)
      return rank;
  return 1;
}

static uint64_t getHiddenArgument(const Launch &launch, StringRef kind) {
  return llvm::StringSwitch<uint64_t>(kind)
      .Case("hidden_block_count_x", launch.grid[0])
      .Case("hidden_block_count_y", launch.grid[1])
      .Case("hidden_block_count_z", launch.grid[2])
      .Case("hidden_group_size_x", launch.block[0])
      .Case("hidden_group_size_y", launch.block[1])
      .Case("hidden_group_size_z", launch.block[2])
      .Case("hidden_grid_dims", getGridRank(launch))
      .Case("hidden_dynamic_lds_size", launch.dynamicLdsBytes)
      .Case("hidden_shared_base", kLdsAperture >> 32)
      .Case("hidden_private_base", kScratchAperture >> 32)
      .Default(0);
}

namespace {
/// HSA's `hsa_kernel_dispatch_packet_t`.
struct DispatchPacket {
  uint16_t header;
  uint16_t rank;
  std::array<uint16_t, 4> workgroupSize;
  Dim3 gridSize;
  uint32_t scratchBytes;
  uint32_t ldsBytes;
  uint64_t kernelObject;
  uint64_t arguments;
  std::array<uint64_t, 2> reserved;
};
static_assert(sizeof(DispatchPacket) == 64);
} // namespace

uint64_t LaunchMemory::place(ArrayRef<uint8_t> bytes) {
  // Compilers widen loads of arguments, counting on padding.
  uint64_t size = llvm::alignTo(bytes.size() + 1, 64);
  Allocation *allocation = launch.memory.allocate(size);
  if (!allocation)
    return 0;
  llvm::copy(bytes, allocation->getHostPointer(allocation->address));
  allocation->noteHostWrite(allocation->address, size);
  allocation->readOnly = true;
  return allocation->address;
}

LaunchMemory::LaunchMemory(Launch &launch, ArrayRef<uint8_t> arguments)
    : launch(launch) {
  std::vector<uint8_t> segment = arguments;
  segment.resize(launch.kernel.argumentBytes);
  for (const KernelArgument &argument : launch.kernel.arguments) {
    if (!argument.isHidden())
      continue;
    uint64_t value = getHiddenArgument(launch, argument.kind);
    memcpy(segment.data() + argument.offset, &value,
           std::min(argument.size, sizeof value));
  }
  launch.arguments = place(segment);
  for (const KernelArgument &argument : launch.kernel.arguments) {
    uint64_t begin = std::max(argument.offset, arguments.size());
    uint64_t end = argument.offset + argument.size;
    if (launch.arguments && !argument.isHidden() && begin < end)
      launch.memory.find(launch.arguments)
          ->noteUndefined(launch.arguments + begin, end - begin);
  }

  DispatchPacket packet = {};
  packet.rank = getGridRank(launch);
  for (unsigned axis = 0; axis < 3; ++axis) {
    packet.workgroupSize[axis] = launch.block[axis];
    packet.gridSize[axis] = launch.grid[axis] * launch.block[axis];
  }
  packet.scratchBytes = launch.getScratchBytes();
  packet.ldsBytes = launch.getLdsBytes();
  packet.arguments = launch.arguments;
  launch.packet = place({reinterpret_cast<uint8_t *>(&packet), sizeof packet});
}

LaunchMemory::~LaunchMemory() {
  launch.memory.release(launch.arguments);
  launch.memory.release(launch.packet);
}

//===----------------------------------------------------------------------===//
// Registers
//===----------------------------------------------------------------------===//

static void setScalars(Wave &wave, RegisterRange range, uint64_t value) {
  wave.registers.set(range, value);
  if (wave.undefined)
    wave.undefined->define(range);
}

static void setUserScalars(Wave &wave, const Launch &launch) {
  const kernel_descriptor_t &descriptor = launch.kernel.descriptor;
  Register next = 0;
  auto add = [&](uint32_t enableBit, unsigned count, uint64_t value) {
    if (!(descriptor.kernel_code_properties & enableBit))
      return;
    setScalars(wave, {next, count}, value);
    next += count;
  };
  constexpr uint64_t kSwizzled = uint64_t(1) << 63;
  constexpr uint64_t kAddsLaneId = uint64_t(1) << 55;
  add(KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_BUFFER, 2,
      kScratchBufferBase | kSwizzled);
  add(KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_BUFFER, 2,
      0xffffffff | kAddsLaneId);
  add(KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_PTR, 2, launch.packet);
  add(KERNEL_CODE_PROPERTY_ENABLE_SGPR_QUEUE_PTR, 2, 0);
  add(KERNEL_CODE_PROPERTY_ENABLE_SGPR_KERNARG_SEGMENT_PTR, 2,
      launch.arguments);
  add(KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_ID, 2, 0);
  add(KERNEL_CODE_PROPERTY_ENABLE_SGPR_FLAT_SCRATCH_INIT, 2, 0);
  add(KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_SIZE, 1,
      launch.getScratchBytes());

  uint64_t address =
      launch.arguments +
      4 * getField(descriptor.kernarg_preload, KERNARG_PRELOAD_SPEC_OFFSET);
  Register end =
      next + getField(descriptor.kernarg_preload, KERNARG_PRELOAD_SPEC_LENGTH);
  for (; next < std::min(end, kNumSgprs); ++next, address += 4) {
    Allocation *segment = wave.group.findAllocation(address, 4);
    if (!segment)
      break;
    uint32_t value = 0;
    memcpy(&value, segment->getHostPointer(address), sizeof value);
    if (segment->isDefined(address, 4))
      setScalars(wave, {next}, value);
  }
}

/// Describes the workgroup's place in its cluster, and returns the cluster's
/// id.
static Dim3 setClusterScalars(Wave &wave, const Launch &launch, Dim3 id) {
  if (!launch.cluster)
    return id;
  uint32_t fields = (launch.getClusterSize() - 1) << 24;
  for (auto [axis, extent] : llvm::enumerate(*launch.cluster)) {
    fields |= (id[axis] % extent | (extent - 1) << 12) << 4 * axis;
    id[axis] /= extent;
  }
  setScalars(wave, {kFirstTtmp + 6}, fields);
  return id;
}

static void setSystemScalars(Wave &wave, const Launch &launch, Dim3 id) {
  const Chip &chip = launch.getChip();
  uint32_t resources = launch.kernel.descriptor.compute_pgm_rsrc2;
  Register next =
      getField(resources, chip.isAtLeast(Generation::Gfx125)
                              ? COMPUTE_PGM_RSRC2_GFX125_USER_SGPR_COUNT
                              : COMPUTE_PGM_RSRC2_GFX6_GFX120_USER_SGPR_COUNT);
  auto add = [&](uint32_t enableBit, uint32_t value) {
    if (resources & enableBit)
      setScalars(wave, {next++}, value);
  };
  if (chip.isAtLeast(Generation::Gfx12)) {
    id = setClusterScalars(wave, launch, id);
    setScalars(wave, {kFirstTtmp + 9}, id[0]);
    setScalars(wave, {kFirstTtmp + 8}, wave.index << 25);
    setScalars(wave, {kFirstTtmp + 7}, id[1] | id[2] << 16);
  } else {
    add(COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_X, id[0]);
    add(COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_Y, id[1]);
    add(COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_Z, id[2]);
  }
  add(COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_INFO,
      uint32_t(wave.index == 0) << 31 | wave.group.getNumWaves());
  // Each wave has scratch of its own, so its offset is 0.
  if (!chip.architecture.architectedScratch)
    add(COMPUTE_PGM_RSRC2_ENABLE_PRIVATE_SEGMENT, 0);
}

static void setMode(Wave &wave, const Launch &launch) {
  uint32_t resources = launch.kernel.descriptor.compute_pgm_rsrc1;
  uint32_t mode = resources >> COMPUTE_PGM_RSRC1_FLOAT_ROUND_MODE_32_SHIFT &
                  (RoundF32 | RoundF16F64 | KeepAllDenormals);
  bool hasModeBits = !launch.getChip().isAtLeast(Generation::Gfx12);
  if (!hasModeBits ||
      resources & COMPUTE_PGM_RSRC1_GFX6_GFX11_ENABLE_DX10_CLAMP)
    mode |= Dx10Clamp;
  if (hasModeBits && resources & COMPUTE_PGM_RSRC1_GFX6_GFX11_ENABLE_IEEE_MODE)
    mode |= IeeeMode;
  if (resources & COMPUTE_PGM_RSRC1_GFX9_PLUS_FP16_OVFL)
    mode |= SaturateNarrowFloats;
  setScalars(wave, {kMode}, mode);
}

static void setWorkItemIds(Wave &wave, const Launch &launch) {
  unsigned first = wave.index * wave.size;
  unsigned count = std::min(wave.size, launch.getWorkItems() - first);
  setScalars(wave, {kExec, 2}, lowBits(count));

  unsigned rank =
      std::min(3u, 1 + getField(launch.kernel.descriptor.compute_pgm_rsrc2,
                                COMPUTE_PGM_RSRC2_ENABLE_VGPR_WORKITEM_ID));
  bool packed = launch.getChip().architecture.packedWorkItemIds;
  for (unsigned lane = 0; lane < count; ++lane) {
    unsigned rest = first + lane;
    wave.registers[kFirstVgpr][lane] = 0;
    for (unsigned axis = 0; axis < rank; rest /= launch.block[axis++]) {
      unsigned id = rest % launch.block[axis];
      if (packed)
        wave.registers[kFirstVgpr][lane] |= id << 10 * axis;
      else
        wave.registers[kFirstVgpr + axis][lane] = id;
    }
  }
  if (wave.undefined)
    wave.undefined->define({kFirstVgpr, packed ? 1 : rank}, lowBits(count));
}

void ck::sim::startWave(Wave &wave, const Launch &launch, Dim3 workgroup) {
  const Kernel &kernel = launch.kernel;
  wave.registers.fillWithOnes(*kernel.program);
  wave.registers.scalars[kScc] = 0;
  if (wave.undefined)
    wave.undefined->reset(*kernel.program);
  wave.scratch.reset(launch.getScratchBytes() * wave.size,
                     wave.group.isChecked());
  setUserScalars(wave, launch);
  setSystemScalars(wave, launch, workgroup);
  setMode(wave, launch);
  setWorkItemIds(wave, launch);

  wave.state = Wave::Running;
  wave.signalled = wave.isReleased = false;
  wave.instructionsRun = 0;
  wave.issued = wave.finished = {};
  // Firmware that preloads arguments skips the code that would load them.
  bool preloads =
      launch.getChip().architecture.hasPreloadPrologue &&
      kernel.descriptor.kernarg_preload & KERNARG_PRELOAD_SPEC_LENGTH;
  wave.next = kernel.program->find(kernel.code.address + (preloads ? 256 : 0));
  if (!wave.next) {
    wave.current = kernel.program->find(kernel.code.address);
    wave.group.abort(wave, Fault::BadJump,
                     "is not followed by an entry for preloaded arguments");
  }
}
