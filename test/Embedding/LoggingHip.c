//===- LoggingHip.c - The simulator, with a log of its launches -----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Adds the counters of each launch to the file that LAUNCH_LOG names. All
// other functions are found in the simulator, which this library links.
//
//===----------------------------------------------------------------------===//

#include "CK-c/Simulator.h"
#include "Check.h"

#include <dlfcn.h>

typedef int Launch(void *, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned, unsigned, void *, void **, void **);

int hipModuleLaunchKernel(void *kernel, unsigned gridX, unsigned gridY,
                          unsigned gridZ, unsigned blockX, unsigned blockY,
                          unsigned blockZ, unsigned shared, void *stream,
                          void **parameters, void **extra) {
  Launch *launch = (Launch *)dlsym(RTLD_NEXT, "hipModuleLaunchKernel");
  int status = launch(kernel, gridX, gridY, gridZ, blockX, blockY, blockZ,
                      shared, stream, parameters, extra);
  FILE *log = fopen(getenv("LAUNCH_LOG"), "a");
  CHECK(log);
  fprintf(log, "%s\n", cksimTakeCounters());
  fclose(log);
  return status;
}
