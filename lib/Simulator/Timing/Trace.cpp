//===- Trace.cpp - A timeline that Perfetto opens -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Timing/Trace.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

using namespace ck::sim;
namespace json = llvm::json;

/// Keeps the file to a size that a browser opens.
constexpr size_t kMaxSpans = 500'000;

void Trace::beginLaunch(StringRef kernel) {
  groups.emplace_back().kernel =
      json::isUTF8(kernel) ? kernel.str() : json::fixUTF8(kernel);
}

void Trace::endLaunch(double seconds, double hertz) {
  groups.back().seconds = seconds;
  groups.back().hertz = hertz;
}

Trace::Track Trace::addTrack(const Twine &name) {
  groups.back().tracks.push_back({name.str(), {}});
  return groups.back().tracks.size() - 1;
}

void Trace::addSpan(Track track, StringRef name, int64_t begin, int64_t end) {
  std::vector<Span> &spans = groups.back().tracks[track].spans;
  if (!spans.empty())
    begin = std::max(begin, spans.back().end);
  if (begin >= end || numSpans == kMaxSpans)
    return;
  if (!spans.empty() && spans.back().end == begin &&
      spans.back().name == name) {
    spans.back().end = end;
    return;
  }
  spans.push_back({name.str(), begin, end});
  ++numSpans;
}

std::string Trace::toJson() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  json::OStream out(stream);
  auto writeName = [&](StringRef kind, size_t group, size_t track,
                       const std::string &name) {
    out.value(json::Object{{"ph", "M"},
                           {"name", kind},
                           {"pid", group + 1},
                           {"tid", track + 1},
                           {"args", json::Object{{"name", name}}}});
  };
  auto writeTime = [&](StringRef key, int64_t nanoseconds) {
    out.attributeBegin(key);
    out.rawValueBegin() << llvm::format("%.3f", nanoseconds / 1e3);
    out.rawValueEnd();
    out.attributeEnd();
  };

  out.objectBegin();
  out.attribute("displayTimeUnit", "ns");
  out.attribute("truncated", numSpans == kMaxSpans);
  out.attributeBegin("traceEvents");
  out.arrayBegin();
  for (auto [pid, group] : llvm::enumerate(groups)) {
    // Perfetto counts whole nanoseconds. Rounding both ends keeps spans apart.
    auto toNanoseconds = [&](int64_t cycle) {
      return std::llround((group.seconds + cycle / group.hertz) * 1e9);
    };
    writeName("process_name", pid, 0, group.kernel + " (modelled)");
    for (auto [tid, track] : llvm::enumerate(group.tracks)) {
      writeName("thread_name", pid, tid, track.name);
      for (const Span &span : track.spans) {
        out.objectBegin();
        out.attribute("ph", "X");
        out.attribute("name", span.name);
        out.attribute("pid", pid + 1);
        out.attribute("tid", tid + 1);
        writeTime("ts", toNanoseconds(span.begin));
        writeTime("dur", toNanoseconds(span.end) - toNanoseconds(span.begin));
        out.attributeObject(
            "args", [&] { out.attribute("cycles", span.end - span.begin); });
        out.objectEnd();
      }
    }
  }
  out.arrayEnd();
  out.attributeEnd();
  out.objectEnd();
  return text;
}
