//===-- CK-c/Simulator.h - What HIP cannot ask of the simulator ---*- C -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// libckhipsim.so presents one simulated AMD GPU through HIP's C API. This
// header declares the few functions that it adds.
//
// Those that return an int return a hipError_t: 0 for success, and 1
// (hipErrorInvalidValue) for a bad argument. All are thread-safe, and settings
// hold for the whole process.
//
// Work is finished when the call that submits it returns. A launch with
// findings returns 719 (hipErrorLaunchFailure); the device stays usable.
// It is usable in the child of a fork too, where a launch that another thread
// was running stays unfinished.
//
//===----------------------------------------------------------------------===//

#ifndef CK_C_SIMULATOR_H
#define CK_C_SIMULATOR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The release, as "major.minor.patch".
const char *cksimGetVersion(void);

/// Chooses the chip that the device presents, such as "gfx1100" or
/// "gfx942:sramecc+:xnack-". The default is the environment's CK_SIM_TARGET, or
/// else gfx942. Memory, and modules that are already loaded, stay usable.
int cksimSetTarget(const char *target);

typedef enum CKSimOption {
  /// Whether launches are checked. The default is 1. With 0, only faults that
  /// make it impossible to go on are found.
  CKSimOptionChecks = 0,
  /// Whether findings are also printed to standard error. The default is 1.
  CKSimOptionPrintFindings = 1,
  /// Whether a long launch shows its progress, if standard error is a terminal.
  /// The default is 1.
  CKSimOptionProgress = 2,
  /// Runs only this many of a grid's x ids, each with all of its y and z. The
  /// first and the last are always among them, so 1 counts as 2. The choice
  /// depends on nothing but this number, the seed and the grid's x extent. The
  /// default, 0, runs everything.
  CKSimOptionSampleSize = 3,
  /// The seed of that choice. The default is 0.
  CKSimOptionSampleSeed = 4,
  /// How many host threads run workgroups. The default, 0, uses every core.
  CKSimOptionThreads = 5,
  /// After how many instructions a wave counts as never ending. 0 restores the
  /// default, which is 2^28.
  CKSimOptionInstructionLimit = 6,
  /// A CKSimTiming. Setting it also empties the modelled caches.
  CKSimOptionTiming = 7,
  /// Whether timed launches are kept for cksimTakeTrace. The default is 0.
  CKSimOptionTrace = 8,
  /// A CKSimApproximation.
  CKSimOptionApproximation = 9,
  /// Whether the checks include wait states. The default is 1.
  CKSimOptionWaitStates = 10,
  /// Whether each launch is timed, and its modelled time printed to standard
  /// error. The default is 0.
  CKSimOptionPrintTimings = 11,
  /// Whether a launch with findings prints them and ends the process with
  /// status 1. The default is 0.
  CKSimOptionExitOnFindings = 12,
  /// How many of the next launches run whole although there is a sample size.
  /// The default is 0.
  CKSimOptionWholeLaunches = 13,
} CKSimOption;

/// Which result v_rcp, v_rsq, v_sqrt, v_exp, v_log, v_sin and v_cos give, among
/// those that the chip's ISA guide allows. See docs/simulator.md.
typedef enum CKSimApproximation {
  /// The one nearest to the true value. This is the default.
  CKSimApproximationNearest = 0,
  /// The least, and the greatest.
  CKSimApproximationDown = 1,
  CKSimApproximationUp = 2,
  /// One of those three, chosen by a hash of the operand.
  CKSimApproximationMixed = 3,
} CKSimApproximation;

/// See docs/timing-model.md. While timing is on, HIP's events give modelled
/// time.
typedef enum CKSimTiming {
  /// Launches run, and are not timed. This is the default.
  CKSimTimingOff = 0,
  /// Launches run, and are timed.
  CKSimTimingOn = 1,
  /// Launches are timed, which is far quicker than running them. They write no
  /// memory and are not checked. Counters cover the workgroups that were timed.
  CKSimTimingOnly = 2,
} CKSimTiming;

/// Each option starts with the value of an environment variable, if that is
/// set: CK_SIM_SAMPLE_SIZE for CKSimOptionSampleSize, and so on.
int cksimSetOption(CKSimOption option, uint64_t value);

/// Sets a function that this thread calls every 20 ms while it waits for one of
/// its launches. If it returns nonzero, the launch stops with memory partly
/// written, and returns 702 (hipErrorLaunchTimeOut). The function may call HIP,
/// which then waits for the launch. The default, null, checks nothing.
void cksimSetInterruptCheck(int (*check)(void));

/// Returns, and forgets, what went wrong in this thread's launches and module
/// loads: one line for each finding, or "" if there is none. The simulator owns
/// the text, which lasts until this thread calls the function again.
const char *cksimTakeFindings(void);

/// Returns, and forgets, the counters of this thread's latest launches (up to
/// 4096), as a JSON array with one object for each, oldest first. The fields
/// are described in docs/simulator.md. The simulator owns the text, which lasts
/// until this thread calls the function again.
const char *cksimTakeCounters(void);

/// Likewise for the modelled times of this thread's timed launches. The fields
/// are described in docs/timing-model.md.
const char *cksimTakeTimings(void);

/// Likewise for what one compute unit did in those launches, as JSON in the
/// Trace Event Format that Perfetto opens. It needs CKSimOptionTrace.
const char *cksimTakeTrace(void);

/// Makes `size` bytes of the caller's memory, at any alignment, an allocation
/// of the device, without copying or touching them. `*device` receives its
/// address, which differs from `host` but is equal to it modulo 4096. hipFree
/// ends the mapping, and the memory must last until then. Mappings may overlap.
int cksimMapHostMemory(void **device, void *host, size_t size);

typedef enum CKSimAccess {
  /// Kernels may read and write the allocation. This is the default.
  CKSimAccessReadWrite = 0,
  /// A store to the allocation is a finding, and does not happen.
  CKSimAccessReadOnly = 1,
  /// The present contents count as never written, like those of a fresh
  /// hipMalloc: an output that depends on them is a finding. They are not
  /// changed, and cksimFindWritten starts afresh.
  CKSimAccessWriteFirst = 2,
} CKSimAccess;

/// Says what kernels may do with the whole allocation that holds `device`.
int cksimSetAccess(const void *device, CKSimAccess access);

/// Finds the first run of bytes that kernels have written among the `size`
/// bytes at `device`, whether checks were on or off. The run is [*begin, *end),
/// counted from `device`; both are `size` if there is none. Untouched memory is
/// skipped quickly, so walking all runs of a huge allocation is cheap.
int cksimFindWritten(const void *device, size_t size, size_t *begin,
                     size_t *end);

#ifdef __cplusplus
}
#endif

#endif // CK_C_SIMULATOR_H
