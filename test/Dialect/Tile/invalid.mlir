// RUN: ck-opt %s --split-input-file --verify-diagnostics

func.func @steps_for_extents(%y: tensor<8xf32>) {
  // expected-error @+1 {{expected 2 extent values, got 1}}
  %r = ck_tile.kernel (%i, %j) in (8) step (1, 1) outs(%Y = %y : tensor<8xf32>) {}
  return
}

// -----

func.func @long_grid(%y: tensor<8xf32>) {
  // expected-error @+1 {{needs grid extents from 0 to 2147483647, but has 2147483648}}
  %r = ck_tile.kernel (%i) in (2147483648) step (1) outs(%Y = %y : tensor<8xf32>) {}
  return
}

// -----

func.func @negative_grid(%y: tensor<8xf32>) {
  // expected-error @+1 {{needs grid extents from 0 to 2147483647, but has -1}}
  %r = ck_tile.kernel (%i) in (-1) step (1) outs(%Y = %y : tensor<8xf32>) {}
  return
}

// -----

func.func @zero_step(%y: tensor<8xf32>) {
  // expected-error @+1 {{needs steps from 1 to 2147483647, or "m", "n" or "k", but has 0}}
  %r = ck_tile.kernel (%i) in (8) step (0) outs(%Y = %y : tensor<8xf32>) {}
  return
}

// -----

func.func @step_letter(%y: tensor<8xf32>) {
  // expected-error @+1 {{or "m", "n" or "k", but has "p"}}
  %r = ck_tile.kernel (%i) in (8) step ("p") outs(%Y = %y : tensor<8xf32>) {}
  return
}

// -----

func.func @no_output() {
  // expected-error @+1 {{needs an output}}
  ck_tile.kernel (%i) in (8) step (1) outs() {}
  return
}

// -----

func.func @scalar_output(%y: f32) {
  // expected-error @+1 {{an output must be a tensor of numbers, but is 'f32'}}
  %r = ck_tile.kernel (%i) in (8) step (1) outs(%Y = %y : f32) {}
  return
}

// -----

func.func @indices_for_extents(%y: tensor<8xf32>) {
  // expected-error @+1 {{body must take ('index', 'memref<8xf32>'), but takes}}
  %r = ck_tile.kernel (%i, %j) in (8) step (1) outs(%Y = %y : tensor<8xf32>) {}
  return
}

// -----

func.func @input_type(%x: tensor<8xi4>, %y: tensor<8xf32>) {
  // expected-error @+1 {{operand #0 must be variadic of ranked tensor}}
  %r = ck_tile.kernel (%i) in (8) step (1) ins(%X = %x : tensor<8xi4>) outs(%Y = %y : tensor<8xf32>) {}
  return
}

// -----

func.func @unknown_attribute(%y: tensor<8xf32>) {
  // expected-error @+1 {{stages}}
  %r = ck_tile.kernel (%i) in (8) step (1) outs(%Y = %y : tensor<8xf32>) attributes {stages = 2} {}
  return
}

// -----

func.func @schedule_cluster(%y: tensor<8xf32>) {
  // expected-error @+1 {{cannot have a schedule with a cluster}}
  %r = ck_tile.kernel (%i) in (8) step (1) outs(%Y = %y : tensor<8xf32>)
       attributes {schedule = #ck.schedule<cluster = [2, 1]>} {}
  return
}

// -----

func.func @schedule_split_k(%y: tensor<8xf32>) {
  // expected-error @+1 {{cannot have a schedule that splits sums}}
  %r = ck_tile.kernel (%i) in (8) step (1) outs(%Y = %y : tensor<8xf32>)
       attributes {schedule = #ck.schedule<split_k = 2>} {}
  return
}

// -----

func.func @schedule_atomics(%y: tensor<8xf32>) {
  // expected-error @+1 {{cannot have a schedule that splits sums}}
  %r = ck_tile.kernel (%i) in (8) step (1) outs(%Y = %y : tensor<8xf32>)
       attributes {schedule = #ck.schedule<atomics = true>} {}
  return
}

// -----

func.func @schedule_stream_k(%y: tensor<8xf32>) {
  // expected-error @+1 {{cannot have a schedule that splits sums}}
  %r = ck_tile.kernel (%i) in (8) step (1) outs(%Y = %y : tensor<8xf32>)
       attributes {schedule = #ck.schedule<grid = stream_k>} {}
  return
}

// -----

func.func @schedule_tile(%y: tensor<8xf32>) {
  // expected-error @+1 {{has no open size 'n', so its schedule's tile needs 1 there, but has 32}}
  %r = ck_tile.kernel (%i) in (8) step ("m") outs(%Y = %y : tensor<8xf32>)
       attributes {schedule = #ck.schedule<tile = [16, 32, 1]>} {}
  return
}

// -----

func.func @foreign_op(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{cannot be in a kernel, which holds ck_tile, arith and math ops}}
    %e = tensor.empty() : tensor<4x4xf32>
  }
  return
}

// -----

func.func @nested_kernel(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{cannot be in a kernel}}
    %n = ck_tile.kernel (%j) in (8) step (1) outs(%Z = %X : tensor<8x8xf32>) {}
  }
  return
}

// -----

func.func @dim_of_variable_axis(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{needs one of the kernel's inputs, and one of its axes as a constant}}
    %d = tensor.dim %X, %i : tensor<8x8xf32>
  }
  return
}

// -----

func.func @dim_past_the_rank(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %c2 = arith.constant 2 : index
    // expected-error @+1 {{needs one of the kernel's inputs, and one of its axes as a constant}}
    %d = tensor.dim %X, %c2 : tensor<8x8xf32>
  }
  return
}

// -----

func.func @dim_of_tile(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %c0 = arith.constant 0 : index
    %t = arith.constant dense<1.0> : tensor<4x4xf32>
    // expected-error @+1 {{needs one of the kernel's inputs, and one of its axes as a constant}}
    %d = tensor.dim %t, %c0 : tensor<4x4xf32>
  }
  return
}

// -----

func.func @loop_of_i32(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %c1 = arith.constant 1 : i32
    // expected-error @+1 {{must count with a signed index}}
    scf.for %p = %c1 to %c1 step %c1 : i32 {}
  }
  return
}

// -----

func.func @unsigned_loop(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{must count with a signed index}}
    scf.for unsigned %p = %i to %i step %i {}
  }
  return
}

// -----

func.func @loop_step(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %c0 = arith.constant 0 : index
    // expected-error @+1 {{needs a step of at least 1}}
    scf.for %p = %c0 to %i step %c0 {}
  }
  return
}

// -----

func.func @arith_on_input(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{takes scalars and tiles in a kernel, but has an input that is not loaded}}
    %e = math.exp %X : tensor<8x8xf32>
  }
  return
}

// -----

func.func @one_axis(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{takes scalars and tiles in a kernel, but has 'tensor<4xf32>'}}
    %t = arith.constant dense<1.0> : tensor<4xf32>
  }
  return
}

// -----

func.func @two_open_shapes(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    %a = ck_tile.broadcast %f : f32 -> tensor<?x4xf32, "m">
    %b = ck_tile.iota along 0 : tensor<?x4xi32, "n">
    // expected-error @+1 {{needs tiles of one shape}}
    %c = math.fpowi %a, %b : tensor<?x4xf32, "m">, tensor<?x4xi32, "n">
  }
  return
}

// -----

func.func @listed_constant(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{must have one value for all of a tile}}
    %t = arith.constant dense<[[1, 2]]> : tensor<1x2xi32>
  }
  return
}

// -----

func.func @many_elements(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    // expected-error @+1 {{may make a tile of at most 131072 elements}}
    %t = ck_tile.broadcast %f : f32 -> tensor<512x512xf32>
  }
  return
}

// -----

func.func @long_side(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    // expected-error @+1 {{must be tile (two extents from 1 to 65536}}
    %t = ck_tile.broadcast %f : f32 -> tensor<1x65537xf32>
  }
  return
}

// -----

func.func @empty_tile(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    // expected-error @+1 {{must be tile (two extents from 1 to 65536}}
    %t = ck_tile.broadcast %f : f32 -> tensor<0x4xf32>
  }
  return
}

// -----

func.func @three_axes(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    // expected-error @+1 {{must be tile (two extents from 1 to 65536}}
    %t = ck_tile.broadcast %f : f32 -> tensor<2x2x2xf32>
  }
  return
}

// -----

func.func @no_letter(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    // expected-error @+1 {{must be tile (two extents from 1 to 65536}}
    %t = ck_tile.broadcast %f : f32 -> tensor<?x4xf32>
  }
  return
}

// -----

func.func @spare_letter(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    // expected-error @+1 {{must be tile (two extents from 1 to 65536}}
    %t = ck_tile.broadcast %f : f32 -> tensor<4x4xf32, "m">
  }
  return
}

// -----

func.func @wrong_letter(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    // expected-error @+1 {{must be tile (two extents from 1 to 65536}}
    %t = ck_tile.broadcast %f : f32 -> tensor<?x4xf32, "p">
  }
  return
}

// -----

func.func @unsigned_tile(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    // expected-error @+1 {{must be tile (two extents from 1 to 65536}}
    %t = ck_tile.broadcast %f : f32 -> tensor<4x4xui8>
  }
  return
}

// -----

func.func @load_of_tile(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1.0> : tensor<4x4xf32>
    // expected-error @+1 {{operand 0 must be one of the kernel's tensors, not a tile}}
    %e = ck_tile.load %t[%i, %i] : tensor<4x4xf32> -> f32
  }
  return
}

// -----

func.func @store_of_input(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{operand 0 must be a tile, but is an input that is not loaded}}
    ck_tile.store %X, %Y[%i, %i] : tensor<8x8xf32> -> memref<8x8xf32>
  }
  return
}

// -----

func.func @size_letter(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{needs "m", "n" or "k", but has "mn"}}
    %s = ck_tile.size "mn"
  }
  return
}

// -----

func.func @short_position(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{needs an index for each of the 2 axes of 'tensor<8x8xf32>', but has 1}}
    %t = ck_tile.load %X[%i] : tensor<8x8xf32> -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @load_type(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{needs elements of 'f32'}}
    %t = ck_tile.load %X[%i, %i] : tensor<8x8xf32> -> tensor<4x4xf16>
  }
  return
}

// -----

func.func @padding_type(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %p = arith.constant 1.0 : f16
    // expected-error @+1 {{needs padding of 'f32', but has 'f16'}}
    %t = ck_tile.load %X[%i, %i] pad %p : f16 : tensor<8x8xf32> -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @along_twice(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{must run along different axes below 2 whose position is an index, but runs along [1, 1]}}
    %t = ck_tile.load %X[%i, %i] along [1, 1] : tensor<8x8xf32> -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @along_past_the_rank(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{must run along different axes below 2 whose position is an index, but runs along [0, 2]}}
    %t = ck_tile.load %X[%i, %i] along [0, 2] : tensor<8x8xf32> -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @along_negative(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{must run along different axes below 2 whose position is an index, but runs along [-1, 0]}}
    %t = ck_tile.load %X[%i, %i] along [-1, 0] : tensor<8x8xf32> -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @too_few_axes(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{needs 2 axes to run along for 'tensor<4x4xf32>', but has [0]}}
    %t = ck_tile.load %X[%i, %i] along [0] : tensor<8x8xf32> -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @scalar_along(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{needs 0 axes to run along for 'f32', but has [0]}}
    %t = ck_tile.load %X[%i, %i] along [0] : tensor<8x8xf32> -> f32
  }
  return
}

// -----

func.func @gather_without_column(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{needs a column of indices in its position}}
    %t = ck_tile.gather %X[%i, %i] : tensor<8x8xf32>[index, index] -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @gather_by_row(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %c = arith.constant dense<1> : tensor<1x4xi32>
    // expected-error @+1 {{needs columns such as 'tensor<4x1xi32>', of i32 or i64, but has 'tensor<1x4xi32>'}}
    %t = ck_tile.gather %X[%c, %i] : tensor<8x8xf32>[tensor<1x4xi32>, index] -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @gather_by_short_column(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %c = arith.constant dense<1> : tensor<3x1xi32>
    // expected-error @+1 {{needs columns such as 'tensor<4x1xi32>', of i32 or i64, but has 'tensor<3x1xi32>'}}
    %t = ck_tile.gather %X[%c, %i] : tensor<8x8xf32>[tensor<3x1xi32>, index] -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @gather_by_bytes(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %c = arith.constant dense<1> : tensor<4x1xi8>
    // expected-error @+1 {{needs columns such as 'tensor<4x1xi32>', of i32 or i64, but has 'tensor<4x1xi8>'}}
    %t = ck_tile.gather %X[%c, %i] : tensor<8x8xf32>[tensor<4x1xi8>, index] -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @gather_along_indices(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %c = arith.constant dense<1> : tensor<4x1xi32>
    // expected-error @+1 {{must run along different axes below 2 whose position is an index, but runs along [0]}}
    %t = ck_tile.gather %X[%c, %i] along [0] : tensor<8x8xf32>[tensor<4x1xi32>, index] -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @gather_without_axis(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %c = arith.constant dense<1> : tensor<4x1xi32>
    // expected-error @+1 {{needs 1 axes to run along for 'tensor<4x4xf32>', but has []}}
    %t = ck_tile.gather %X[%i, %c] : tensor<8x8xf32>[index, tensor<4x1xi32>] -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @gather_padding(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %c = arith.constant dense<1> : tensor<4x1xi32>
    %p = arith.constant 1 : i32
    // expected-error @+1 {{needs padding of 'f32', but has 'i32'}}
    %t = ck_tile.gather %X[%c, %i] pad %p : i32 : tensor<8x8xf32>[tensor<4x1xi32>, index] -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @store_type(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1.0> : tensor<4x4xf16>
    // expected-error @+1 {{needs elements of 'f32'}}
    ck_tile.store %t, %Y[%i, %i] : tensor<4x4xf16> -> memref<8x8xf32>
  }
  return
}

// -----

func.func @atomic_max_of_floats(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    // expected-error @+1 {{or 'max' of i32 or i64, but is 'max' of 'f32'}}
    ck_tile.store atomic max %f, %Y[%i, %i] : f32 -> memref<8x8xf32>
  }
  return
}

// -----

func.func @atomic_min(%x: tensor<8x8xf32>, %y: tensor<8xi32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8xi32>) {
    %c = arith.constant 1 : i32
    // expected-error @+1 {{but is 'min' of 'i32'}}
    ck_tile.store atomic min %c, %Y[%i] : i32 -> memref<8xi32>
  }
  return
}

// -----

func.func @atomic_scatter_of_halves(%x: tensor<8x8xf32>, %y: tensor<8xf16>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8xf16>) {
    %c = arith.constant dense<1> : tensor<4x1xi32>
    %t = arith.constant dense<1.0> : tensor<4x1xf16>
    // expected-error @+1 {{but is 'sum' of 'f16'}}
    ck_tile.scatter atomic sum %t, %Y[%c] : tensor<4x1xf16> -> memref<8xf16>[tensor<4x1xi32>]
  }
  return
}

// -----

func.func @mma_mixed(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %a = arith.constant dense<1> : tensor<4x4xi8>
    %b = arith.constant dense<1.0> : tensor<4x4xf16>
    %c = arith.constant dense<1.0> : tensor<4x4xf32>
    // expected-error @+1 {{multiplies floats by floats, or i8 by i8, but has 'i8' and 'f16'}}
    %d = ck_tile.mma %a, %b, %c : tensor<4x4xi8>, tensor<4x4xf16> -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @mma_of_i32(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %a = arith.constant dense<1> : tensor<4x4xi32>
    %b = arith.constant dense<1> : tensor<4x4xi32>
    %c = arith.constant dense<1> : tensor<4x4xi32>
    // expected-error @+1 {{multiplies floats by floats, or i8 by i8, but has 'i32' and 'i32'}}
    %d = ck_tile.mma %a, %b, %c : tensor<4x4xi32>, tensor<4x4xi32> -> tensor<4x4xi32>
  }
  return
}

// -----

func.func @mma_depth(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %a = arith.constant dense<1.0> : tensor<4x3xf16>
    %b = arith.constant dense<1.0> : tensor<4x4xf16>
    %c = arith.constant dense<1.0> : tensor<4x4xf32>
    // expected-error @+1 {{needs as many columns in its first operand as rows in its second}}
    %d = ck_tile.mma %a, %b, %c : tensor<4x3xf16>, tensor<4x4xf16> -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @mma_shape(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %a = arith.constant dense<1.0> : tensor<2x4xf16>
    %b = arith.constant dense<1.0> : tensor<4x3xf16>
    %c = arith.constant dense<1.0> : tensor<3x2xf32>
    // expected-error @+1 {{must give 'tensor<2x3xf32>', but gives 'tensor<3x2xf32>'}}
    %d = ck_tile.mma %a, %b, %c : tensor<2x4xf16>, tensor<4x3xf16> -> tensor<3x2xf32>
  }
  return
}

// -----

func.func @mma_narrow_sum(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %a = arith.constant dense<1.0> : tensor<4x4xf16>
    %b = arith.constant dense<1.0> : tensor<4x4xf16>
    %c = arith.constant dense<1.0> : tensor<4x4xf16>
    // expected-error @+1 {{must give 'tensor<4x4xf32>'}}
    %d = ck_tile.mma %a, %b, %c : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf16>
  }
  return
}

// -----

func.func @mma_of_f64(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %a = arith.constant dense<1.0> : tensor<4x4xf32>
    %b = arith.constant dense<1.0> : tensor<4x4xf64>
    %c = arith.constant dense<1.0> : tensor<4x4xf32>
    // expected-error @+1 {{must give 'tensor<4x4xf64>'}}
    %d = ck_tile.mma %a, %b, %c : tensor<4x4xf32>, tensor<4x4xf64> -> tensor<4x4xf32>
  }
  return
}

// -----

func.func @reduce_kind(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1.0> : tensor<2x3xf32>
    // expected-error @+1 {{takes the 'sum', 'max' or 'min' of f32, f64, i32 or i64, but has 'moments' of 'f32'}}
    %s = ck_tile.reduce moments %t : tensor<2x3xf32> -> f32
  }
  return
}

// -----

func.func @reduce_halves(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1.0> : tensor<2x3xf16>
    // expected-error @+1 {{but has 'sum' of 'f16'}}
    %s = ck_tile.reduce sum %t : tensor<2x3xf16> -> f16
  }
  return
}

// -----

func.func @reduce_side(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1.0> : tensor<2x3xf32>
    // expected-error @+1 {{attribute 'side' failed to satisfy constraint}}
    %s = ck_tile.reduce sum %t along 2 : tensor<2x3xf32> -> tensor<2x1xf32>
  }
  return
}

// -----

func.func @reduce_shape(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1.0> : tensor<2x3xf32>
    // expected-error @+1 {{must give 'tensor<2x1xf32>'}}
    %s = ck_tile.reduce sum %t along 1 : tensor<2x3xf32> -> tensor<1x3xf32>
  }
  return
}

// -----

func.func @reduce_to_scalar(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1.0> : tensor<2x3xf32>
    // expected-error @+1 {{must give 'f32'}}
    %s = ck_tile.reduce sum %t : tensor<2x3xf32> -> tensor<1x1xf32>
  }
  return
}

// -----

func.func @scan_kind(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1.0> : tensor<2x3xf32>
    // expected-error @+1 {{but has 'argmax' of 'f32'}}
    %s = ck_tile.scan argmax %t along 1 : tensor<2x3xf32>
  }
  return
}

// -----

func.func @scan_bytes(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1> : tensor<2x3xi8>
    // expected-error @+1 {{but has 'sum' of 'i8'}}
    %s = ck_tile.scan sum %t along 1 : tensor<2x3xi8>
  }
  return
}

// -----

func.func @iota_type(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    // expected-error @+1 {{must give 'tensor<2x3xi32>'}}
    %s = ck_tile.iota along 0 : tensor<2x3xi64>
  }
  return
}

// -----

func.func @broadcast_side(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1.0> : tensor<2x3xf32>
    // expected-error @+1 {{can repeat only a side of extent 1}}
    %s = ck_tile.broadcast %t : tensor<2x3xf32> -> tensor<4x3xf32>
  }
  return
}

// -----

func.func @broadcast_type(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %f = arith.constant 1.0 : f32
    // expected-error @+1 {{must give 'tensor<2x3xf32>'}}
    %s = ck_tile.broadcast %f : f32 -> tensor<2x3xf16>
  }
  return
}

// -----

func.func @transpose_shape(%x: tensor<8x8xf32>, %y: tensor<8x8xf32>) {
  %r = ck_tile.kernel (%i) in (8) step (1)
       ins(%X = %x : tensor<8x8xf32>) outs(%Y = %y : tensor<8x8xf32>) {
    %t = arith.constant dense<1.0> : tensor<2x3xf32>
    // expected-error @+1 {{must give 'tensor<3x2xf32>'}}
    %s = ck_tile.transpose %t : tensor<2x3xf32> -> tensor<2x3xf32>
  }
  return
}
