//===- MemoryPath.cpp - From a CU to memory and back ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Timing/MemoryPath.h"

using namespace ck::sim;

MemoryPath::MemoryPath(const Parameters &parameters, const Traffic &traffic,
                       double activeUnits, unsigned waveSize)
    : parameters(parameters), traffic(traffic), waveSize(waveSize),
      l1(parameters.l1Bytes / parameters.lineBytes) {
  double onDie =
      std::max(1.0, activeUnits / parameters.dies) * parameters.cusPerUnit;
  // A CU takes lines in no faster than its L1 gives them out.
  l2ReadCost = std::max(onDie / parameters.l2ReadRate, 1.0 / parameters.l1Rate);
  l2WriteCost = onDie / parameters.l2WriteRate;
  fabricCost = onDie / parameters.fabricRate;
  memoryCost = activeUnits * parameters.cusPerUnit / parameters.memoryRate;
}

double MemoryPath::Window::makeRoom(double time, unsigned added,
                                    unsigned capacity) {
  while (!requests.empty() &&
         (bytes + added > capacity || requests.front().first <= time)) {
    time = std::max(time, requests.front().first);
    bytes -= requests.front().second;
    requests.pop_front();
  }
  bytes += added;
  return time;
}

MemoryPath::Passage MemoryPath::send(Cycles time, Queue queue,
                                     const Request &request,
                                     ArrayRef<uint64_t> lines,
                                     llvm::DenseSet<uint64_t> &touched) {
  bool reads = request.kind != AccessKind::Store;
  bool writes = request.kind != AccessKind::Load;
  unsigned misses = 0, firstTouches = 0;
  bool isCached = !writes && queue != TensorQueue && request.sharers == 1;
  for (uint64_t line : lines) {
    bool isHit = isCached && l1.access(line).isHit;
    misses += !isHit;
    firstTouches += touched.insert(line).second;
  }

  // Loads and stores each finish in order, and fill a window of their own.
  // Asynchronous loads land in LDS, so L1's size does not bound them.
  bool isAsync = isAsynchronous(queue);
  Window &window = writes ? stores : isAsync ? asyncLoads : loads;
  unsigned bytes = writes ? request.numPieces * parameters.writeBytes
                          : misses * parameters.lineBytes;
  double start =
      window.makeRoom(std::max<double>(time, addresser.free), bytes,
                      isAsync ? parameters.ldsBytes : parameters.l1Bytes);
  double end = addresser.serve(
      start,
      std::max(waveSize * std::max(request.width, 4u) / parameters.l1Rate,
               request.numLines /
                   std::max(parameters.l1Rate / parameters.lineBytes, 1u)));

  double beyondL2 = writes ? firstTouches : 0, toMemory = 0, delay = 0;
  for (auto [isRepeat, count] :
       {std::pair(false, firstTouches),
        std::pair(true, unsigned(lines.size()) - firstTouches)}) {
    if (!reads || !count)
      continue;
    Fate fate = traffic.getFate(lines.front(), isRepeat);
    beyondL2 += count * fate.beyondL2;
    toMemory += count * fate.toMemory;
    delay = std::max(delay, fate.delay);
  }
  double l2Cost = !writes ? l2ReadCost / request.sharers
                  : reads ? l2WriteCost * parameters.atomicFactor
                          : l2WriteCost;
  double served = end;
  for (auto [server, cycles] :
       {std::pair(&l2, bytes * l2Cost),
        std::pair(&fabric, beyondL2 * parameters.lineBytes * fabricCost),
        std::pair(&memory, toMemory * parameters.lineBytes * memoryCost)})
    if (cycles)
      served = std::max(served, server->serve(start, cycles));

  double latency = misses ? parameters.l2Latency + delay : parameters.l1Latency;
  window.latest = std::max(window.latest, served + latency);
  window.requests.emplace_back(window.latest, bytes);
  return {Cycles(start), Cycles(end), Cycles(window.latest)};
}
