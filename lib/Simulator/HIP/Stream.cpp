//===- Stream.cpp - HIP's streams, events and capture ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HIP/Work.h"

using namespace ck::sim;

static int withStream(const void *stream,
                      llvm::function_ref<Status(Device &)> body) {
  return withChip([&](Device &device) {
    return device.isStream(stream) ? body(device) : InvalidHandle;
  });
}

int ck::sim::submit(Stream *stream, Work work) {
  int status = withStream(stream, [&](Device &device) {
    // The order of submission satisfies every wait among the captured streams.
    if (Graph *graph = device.getCapture(stream)) {
      auto node = std::make_unique<GraphNode>(std::exchange(work, nullptr));
      if (!graph->nodes.empty())
        node->dependencies = {graph->nodes.back().get()};
      graph->nodes.push_back(std::move(node));
    }
    return Success;
  });
  return status || !work ? status : work();
}

Work ck::sim::makeEventRecord(Event *event) {
  return [event] {
    return withChip([&](Device &device) {
      if (!device.events.find(event))
        return InvalidHandle;
      event->recorded = std::chrono::steady_clock::now();
      event->modelledSeconds.reset();
      if (device.options.isTimed())
        event->modelledSeconds = device.timeline.seconds;
      return Success;
    });
  };
}

Work ck::sim::makeHostCall(void (*function)(void *), void *data) {
  return [=] {
    function(data);
    return Success;
  };
}

extern "C" {

int hipStreamCreate(Stream **stream) {
  return withChip([&](Device &device) {
    return stream ? give(stream, device.streams.add(std::make_unique<Stream>()))
                  : InvalidValue;
  });
}
int hipStreamCreateWithFlags(Stream **stream, unsigned flags) {
  return hipStreamCreate(stream);
}
int hipStreamCreateWithPriority(Stream **stream, unsigned flags, int priority) {
  return hipStreamCreate(stream);
}
int hipStreamDestroy(Stream *stream) {
  return withChip(
      [&](Device &device) { return device.streams.destroy(stream); });
}

int hipDeviceGetStreamPriorityRange(int *least, int *greatest) {
  give(least, 0);
  give(greatest, 0);
  return withChip([](Device &) { return Success; });
}

int hipStreamSynchronize(Stream *stream) {
  return withStream(stream, [&](Device &device) {
    return device.getCapture(stream) ? StreamCaptureUnsupported : Success;
  });
}
int hipStreamQuery(Stream *stream) { return hipStreamSynchronize(stream); }

int hipLaunchHostFunc(Stream *stream, void (*function)(void *), void *data) {
  if (!function)
    return withDevice([](Device &) { return InvalidValue; });
  return submit(stream, makeHostCall(function, data));
}

int hipStreamAddCallback(Stream *stream,
                         void (*callback)(Stream *, int, void *), void *data,
                         unsigned flags) {
  if (!callback || flags)
    return withDevice([](Device &) { return InvalidValue; });
  return submit(stream, [=] {
    callback(stream, Success, data);
    return Success;
  });
}

//===----------------------------------------------------------------------===//
// Events
//===----------------------------------------------------------------------===//

int hipEventCreateWithFlags(Event **event, unsigned flags) {
  constexpr unsigned kDisableTiming = 2;
  return withChip([&](Device &device) {
    if (!event)
      return InvalidValue;
    *event = device.events.add(std::make_unique<Event>());
    (*event)->isTimed = !(flags & kDisableTiming);
    return Success;
  });
}
int hipEventCreate(Event **event) { return hipEventCreateWithFlags(event, 0); }
int hipEventDestroy(Event *event) {
  return withChip([&](Device &device) { return device.events.destroy(event); });
}

int hipEventRecord(Event *event, Stream *stream) {
  int status = withStream(stream, [&](Device &device) {
    return device.events.find(event)
               ? give(&event->capture, device.getCapture(stream))
               : InvalidHandle;
  });
  return status ? status : submit(stream, makeEventRecord(event));
}

int hipEventQuery(Event *event) {
  return withChip([&](Device &device) {
    return device.events.find(event) ? Success : InvalidHandle;
  });
}
int hipEventSynchronize(Event *event) { return hipEventQuery(event); }

/// Waiting for an event of a capture joins that capture.
int hipStreamWaitEvent(Stream *stream, Event *event, unsigned flags) {
  return withStream(stream, [&](Device &device) {
    if (!device.events.find(event))
      return InvalidHandle;
    if (!event->capture || device.getCapture(stream) == event->capture)
      return Success;
    if (!device.streams.find(stream) || stream->capture)
      return StreamCaptureUnsupported;
    return give(&stream->capture, event->capture);
  });
}

/// Gives the modelled time, or else the time that the simulation took.
int hipEventElapsedTime(float *milliseconds, Event *start, Event *stop) {
  return withChip([&](Device &device) {
    for (Event *event : {start, stop})
      if (!device.events.find(event) || !event->isTimed || !event->recorded)
        return InvalidHandle;
    if (start->modelledSeconds && stop->modelledSeconds)
      return give(milliseconds,
                  (*stop->modelledSeconds - *start->modelledSeconds) * 1e3);
    std::chrono::duration<float, std::milli> elapsed =
        *stop->recorded - *start->recorded;
    return give(milliseconds, elapsed.count());
  });
}

//===----------------------------------------------------------------------===//
// Capture
//===----------------------------------------------------------------------===//

int hipStreamBeginCapture(Stream *stream, int mode) {
  return withStream(stream, [&](Device &device) {
    if (!device.streams.find(stream))
      return StreamCaptureUnsupported;
    if (stream->capture)
      return IllegalState;
    *stream = {device.graphs.add(std::make_unique<Graph>()), true};
    return Success;
  });
}

int hipStreamEndCapture(Stream *stream, Graph **result) {
  return withStream(stream, [&](Device &device) {
    Graph *graph = device.getCapture(stream);
    if (!graph)
      return IllegalState;
    if (!stream->ownsCapture)
      return StreamCaptureUnmatched;
    for (const std::unique_ptr<Stream> &member : device.streams.getAll())
      if (member->capture == graph)
        *member = {};
    for (const std::unique_ptr<Event> &event : device.events.getAll())
      if (event->capture == graph)
        event->capture = nullptr;
    return give(result, graph);
  });
}

int hipStreamGetCaptureInfo(Stream *stream, int *isActive, uint64_t *id) {
  return withStream(stream, [&](Device &device) {
    give(id, uintptr_t(device.getCapture(stream)));
    return give(isActive, device.getCapture(stream) != nullptr);
  });
}
int hipStreamIsCapturing(Stream *stream, int *isActive) {
  return hipStreamGetCaptureInfo(stream, isActive, nullptr);
}

} // extern "C"
