//===- Trace.h - A timeline that Perfetto opens -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_TRACE_H
#define CK_LIB_SIMULATOR_TIMING_TRACE_H

#include "Support.h"

#include <vector>

namespace ck::sim {

/// Spans on tracks, in groups. It is written in the Trace Event Format.
class Trace {
public:
  using Track = unsigned;

  /// Starts the group of tracks of a launch.
  void beginLaunch(StringRef kernel);
  /// Says when its cycle 0 was, and at what clock it ran.
  void endLaunch(double seconds, double hertz);
  Track addTrack(const Twine &name);
  /// Spans of a track must come in order. One that continues the previous one
  /// under the same name is joined to it.
  void addSpan(Track track, StringRef name, int64_t begin, int64_t end);

  std::string toJson() const;

private:
  struct Span {
    std::string name;
    int64_t begin;
    int64_t end;
  };
  struct TrackData {
    std::string name;
    std::vector<Span> spans;
  };
  struct Group {
    std::string kernel;
    double seconds = 0;
    double hertz = 1;
    std::vector<TrackData> tracks;
  };

  std::vector<Group> groups;
  size_t numSpans = 0;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_TRACE_H
