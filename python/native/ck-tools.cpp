//===- ck-tools.cpp - All tools as one program ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include <cstdio>
#include <filesystem>

#define CK_TOOL(name, function) int function(int argc, char **argv);
#include "Tools.def"
#undef CK_TOOL

int main(int argc, char **argv) {
  std::filesystem::path called =
      std::filesystem::path(argc ? argv[0] : "").filename();
#define CK_TOOL(name, function)                                                \
  if (called == (name))                                                        \
    return function(argc, argv);
#include "Tools.def"
#undef CK_TOOL
  std::fputs("error: call this program by the name of a tool, such as ck-opt\n",
             stderr);
  return 1;
}
