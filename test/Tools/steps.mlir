// Every pass can run in a process of its own: the IR between any two prints and
// parses, and the result is that of the whole pipeline.

// DEFINE: %{target} = gfx942
// DEFINE: %{input} = %examples/quantization/conv2d_fwd_bias_tanh_perchannel_quantization.mlir
// DEFINE: %{steps} = \
// DEFINE:   ck-opt --ck-set-target=target=%{target} %{input} \
// DEFINE:   | ck-opt --ck-fuse-epilogues | ck-opt --ck-fuse-kernels | ck-opt --convert-ck-to-kernel \
// DEFINE:   | ck-opt --ck-specialize | ck-opt --ck-share-kernels | ck-opt --ck-choose-schedule | ck-opt --ck-split-k \
// DEFINE:   | ck-opt --convert-kernel-to-wave --ck-pipeline-loops \
// DEFINE:   | ck-opt --ck-allocate-shared-memory \
// DEFINE:   | ck-opt --convert-wave-to-lane | ck-opt --pass-pipeline='builtin.module(func.func(cse))' \
// DEFINE:   | ck-opt --ck-overlap-loops | ck-opt --ck-outline-kernels | ck-opt --ck-inline-calls | ck-opt --ck-assign-workspace \
// DEFINE:   | ck-opt --convert-lane-to-amdgpu | ck-opt --convert-kernels-to-rocdl \
// DEFINE:   | ck-opt --convert-lane-to-nvvm -o %t.steps \
// DEFINE:   && ck-opt --ck-pipeline=target=%{target} %{input} | ck-opt -o %t.whole \
// DEFINE:   && diff %t.steps %t.whole
// RUN: %{steps}

// REDEFINE: %{target} = gfx1100
// REDEFINE: %{input} = %examples/dgrad.mlir
// RUN: %{steps}

// REDEFINE: %{target} = sm_90a
// RUN: %{steps}

// Ordering the loops is optional.
// RUN: ck-opt %examples/gated.mlir --ck-fuse-epilogues --ck-fuse-kernels --convert-ck-to-kernel --ck-specialize --ck-choose-schedule \
// RUN:   --ck-split-k --ck-assign-workspace --convert-kernel-to-wave --ck-pipeline-loops --ck-allocate-shared-memory --convert-wave-to-lane \
// RUN:   --ck-outline-kernels --convert-lane-to-amdgpu --convert-kernels-to-rocdl | ck-translate --mlir-to-hsaco -o %t.hsaco

// A pass that runs too early says what is missing.
// RUN: not ck-opt %{input} --convert-ck-to-kernel --convert-kernel-to-wave --ck-pipeline-loops 2>&1 | FileCheck %s
// CHECK: dgrad.mlir:{{.*}} error: 'ck_kernel.matmul' op has no tile yet; run 'ck-choose-schedule' first
