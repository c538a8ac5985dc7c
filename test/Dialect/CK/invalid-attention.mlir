// RUN: ck-opt %s --split-input-file --verify-diagnostics

func.func @attention_types(%x: tensor<4x6xf32>, %h: tensor<4x6xf16>) {
  // expected-error @+1 {{query, key and value must have one element type}}
  %0 = ck.attention "qd,kd,kv->qv" %x, %h, %x : tensor<4x6xf32>, tensor<4x6xf16>, tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @attention_head(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{one letter must be in the query and the key alone}}
  %0 = ck.attention "qd,kd,kd->qd" %x, %x, %x : tensor<4x6xf32>, tensor<4x6xf32>, tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @attention_queries(%x: tensor<4x6xf32>, %column: tensor<6xf32>) {
  // expected-error @+1 {{a letter must be in the query and the result alone}}
  %0 = ck.attention "d,kd,kv->v" %column, %x, %x : tensor<6xf32>, tensor<4x6xf32>, tensor<4x6xf32> -> tensor<6xf32>
  return
}

// -----

func.func @attention_stray(%x: tensor<4x6xf32>, %stack: tensor<3x4x6xf32>) {
  // expected-error @+1 {{'g' must be in all four terms}}
  %0 = ck.attention "qd,gkd,kv->qv" %x, %stack, %x : tensor<4x6xf32>, tensor<3x4x6xf32>, tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @attention_bias(%x: tensor<4x6xf32>, %column: tensor<6xf32>) {
  // expected-error @+1 {{the bias must have letters among 'qk', each once, but has 'd'}}
  %0 = ck.attention "qd,kd,kv->qv" %x, %x, %x bias("d", %column : tensor<6xf32>)
     : tensor<4x6xf32>, tensor<4x6xf32>, tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

!x = tensor<4x6xf32>
func.func @lengths_alone(%x: !x, %list: tensor<2xi32>) {
  // expected-error @+1 {{needs 'sequences' together with offsets, lengths or pages}}
  %0 = ck.attention "qd,kd,kv->qv" %x, %x, %x key_lengths(%list : tensor<2xi32>) : !x, !x, !x -> !x
  return
}

// -----

!x = tensor<4x6xf32>
func.func @queries_of_no_sequence(%x: !x, %list: tensor<2xi32>) {
  // expected-error @+1 {{needs 'query_offsets'}}
  %0 = ck.attention "qd,kd,kv->qv" %x, %x, %x sequences "b" key_offsets(%list : tensor<2xi32>) : !x, !x, !x -> !x
  return
}

// -----

!x = tensor<4x6xf32>
func.func @along_keys(%x: !x) {
  // expected-error @+1 {{the letter of 'along' must be in the query and the result alone}}
  %0 = ck.attention "qd,kd,kv->qv" %x, %x, %x along "k" : !x, !x, !x -> !x
  return
}

// -----

!x = tensor<4x6xf32>
func.func @half_a_window(%x: !x) {
  // expected-error @+1 {{expected 2 window values, got 1}}
  %0 = ck.attention "qd,kd,kv->qv" %x, %x, %x window [3] : !x, !x, !x -> !x
  return
}

// -----

!x = tensor<4x6xf32>
func.func @forward_atomics(%x: !x) {
  // expected-error @+1 {{cannot have a schedule with atomics}}
  %0 = ck.attention "qd,kd,kv->qv" %x, %x, %x {schedule = #ck.schedule<atomics = true>} : !x, !x, !x -> !x
  return
}

// -----

!x = tensor<4x6xf32>
func.func @position_in_a_head(%x: !x) {
  // expected-error @+2 {{needs one of the letters 'qk' in attention, but has 'd'}}
  %0 = ck.attention "qd,kd,kv->qv" %x, %x, %x : !x, !x, !x -> !x mask {
    %i = ck.index "d"
    %1 = arith.cmpi eq, %i, %i : index
    ck.yield %1 : i1
  }
  return
}

// -----

!x = tensor<4x6xf32>
func.func @shared_keys(%x: !x, %l: tensor<4xf32>, %list: tensor<2xi32>) {
  // expected-error @+1 {{needs keys that each belong to one sequence}}
  %0:3 = ck.attention_bwd "qd,kd,kv->qv" %x, %x, %x, %x, %l, %x sequences "b" query_offsets(%list : tensor<2xi32>)
     : !x, !x, !x, !x, tensor<4xf32>, !x -> !x, !x, !x
  return
}

// -----

!x = tensor<4x6xf32>
func.func @bias_gradient(%x: !x, %l: tensor<4xf32>) {
  // expected-error @+1 {{gives the gradient of a bias only if that has all of the letters 'qk'}}
  %0:4 = ck.attention_bwd "qd,kd,kv->qv" %x, %x, %x, %x, %l, %x bias("k", %l : tensor<4xf32>)
     : !x, !x, !x, !x, tensor<4xf32>, !x -> !x, !x, !x, tensor<4xf32>
  return
}

// -----

!x = tensor<4x6xf32>
func.func @no_derivative(%x: !x, %l: tensor<4xf32>) {
  // expected-error @+4 {{has no derivative, but the score passes through it}}
  %0:3 = ck.attention_bwd "qd,kd,kv->qv" %x, %x, %x, %x, %l, %x 
     : !x, !x, !x, !x, tensor<4xf32>, !x -> !x, !x, !x score {
  ^bb0(%s: f32):
    %1 = arith.remf %s, %s : f32
    ck.yield %1 : f32
  }
  return
}
