//===- Explorer.cpp - The order in which schedules are tried --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Explorer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;

Explorer::Explorer(ArrayRef<std::string> ranked, size_t budget)
    : budget(std::min(budget, ranked.size())) {
  // Each number of a list counts as a field, so tiles can be near or far.
  llvm::StringMap<unsigned> fields, values;
  for (const std::string &text : ranked) {
    Option &option = options.emplace_back();
    option.text = text;
    std::string name;
    StringRef list = StringRef(text).split('<').second.drop_back();
    for (StringRef item : llvm::split(list, ", ")) {
      auto [head, value] = item.split(" = ");
      if (!value.empty())
        name = head;
      else
        name += '\'';
      unsigned field = fields.try_emplace(name, fields.size()).first->second;
      option.values.resize(fields.size());
      option.values[field] =
          values.try_emplace(item, values.size() + 1).first->second;
    }
  }
  for (Option &option : options)
    option.values.resize(fields.size());
}

double Explorer::getDistance(const Option &a, const Option &b) const {
  return llvm::count_if(llvm::zip(a.values, b.values), [](auto pair) {
    return std::get<0>(pair) != std::get<1>(pair);
  });
}

double Explorer::getNovelty(size_t rank) const {
  double nearest = INFINITY;
  for (size_t other : tried)
    nearest = std::min(nearest, getDistance(options[rank], options[other]));
  // Far down the list, only a very different schedule is worth a try.
  return nearest / std::cbrt(rank + 8.0);
}

double Explorer::getPromise(size_t rank) const {
  const Option &option = options[rank], &best = options[fastest];
  double cost = std::log2(rank + 2.0) / 3;
  for (auto [field, value] : llvm::enumerate(option.values)) {
    if (value == best.values[field])
      continue;
    // A change that has lost before is likely to lose again.
    cost += 1 + llvm::count_if(tried, [&](size_t other) {
                  return options[other].values[field] == value;
                }) / 4.0;
  }
  return -cost;
}

std::string Explorer::next() {
  if (tried.size() == budget)
    return "";
  size_t choice = 0;
  double highest = -INFINITY;
  for (auto [rank, option] : llvm::enumerate(options)) {
    if (tried.empty() || option.isTried)
      continue;
    double score =
        2 * tried.size() < budget ? getNovelty(rank) : getPromise(rank);
    if (score > highest)
      std::tie(choice, highest) = std::pair(rank, score);
  }
  tried.push_back(choice);
  options[choice].isTried = true;
  return options[choice].text;
}

void Explorer::report(double seconds) {
  if (fastestSeconds && *fastestSeconds <= seconds)
    return;
  fastest = tried.back();
  fastestSeconds = seconds;
}
