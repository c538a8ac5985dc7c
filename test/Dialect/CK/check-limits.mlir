// DEFINE: %{chain} = awk 'BEGIN { \
// DEFINE:   print "func.func @f(%v0: f32) {"; \
// DEFINE:   for (i = 0; i < ARGV[1] + 0; i++) print "%v" i + 1 " = arith.negf %v" i " : f32"; \
// DEFINE:   print "return }" }'
// RUN: %{chain} 900 | ck-opt --ck-check-limits -o /dev/null
// RUN: %{chain} 1100 | not ck-opt --ck-check-limits 2>&1 | FileCheck %s

// CHECK: error: {{.*}}chain
