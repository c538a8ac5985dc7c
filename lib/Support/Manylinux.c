//===- Manylinux.c - Keep to the symbols of manylinux_2_34 ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

// LLVM's archives call three functions whose current versions RHEL 9 lacks.
// These definitions take those calls, and are not exported.
#pragma GCC visibility push(hidden)

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)

// New in glibc 2.36.
uint32_t __wrap_arc4random(void) {
  uint32_t number = 0;
  if (getentropy(&number, sizeof(number)))
    abort();
  return number;
}

// The version of glibc 2.35 only drops the support for matherr.
double firstHypot(double x, double y) __attribute__((visibility("default")));
__asm__(".symver firstHypot, hypot@GLIBC_2.2.5");
double __wrap_hypot(double x, double y) { return firstHypot(x, y); }

// std::condition_variable::wait. The version of GCC 12 only lets a cancelled
// thread unwind, and we cancel none.
void firstWait(void *condition, void *lock)
    __attribute__((visibility("default")));
__asm__(".symver firstWait, "
        "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"
        "@GLIBCXX_3.4.11");
void __wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE(
    void *condition, void *lock) {
  firstWait(condition, lock);
}

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
