// RUN: ck-opt %s --ck-set-target | FileCheck %s --check-prefix=DEFAULT
// RUN: ck-opt %s --ck-set-target=target=gfx90a:xnack-:sramecc+ | ck-opt --ck-set-target | FileCheck %s --check-prefix=ID
// RUN: not ck-opt %s --ck-pipeline=target=gfx999 2>&1 | FileCheck %s --check-prefix=CHIP
// RUN: not ck-opt %s --ck-pipeline=target=gfx942:xnack 2>&1 | FileCheck %s --check-prefix=SIGN
// RUN: not ck-opt %s --ck-pipeline=target=gfx1100:xnack- 2>&1 | FileCheck %s --check-prefix=MODE
// RUN: not ck-opt %s --ck-pipeline=target=gfx942:xnack-:xnack+ 2>&1 | FileCheck %s --check-prefix=TWICE

// DEFAULT: module attributes {ck.target = "gfx942"}
// ID: module attributes {ck.target = "gfx90a:sramecc+:xnack-"}
// CHIP: set-target.mlir:{{.*}} error: unknown target 'gfx999'; the targets are gfx906, gfx908,
// SIGN: error: target 'gfx942:xnack' may go on with 'sramecc' and 'xnack', each with '+' or '-', but has 'xnack'
// MODE: error: target gfx1100 has no mode 'xnack'
// TWICE: error: target 'gfx942:xnack-:xnack+' names 'xnack' twice
