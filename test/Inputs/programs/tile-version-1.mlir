// Each ck_tile op in version 1. tile-version-1.base64 is its bytecode. Never change either.

!matrix = tensor<?x?xf16>
!a = tensor<?x?xf16, "mk">
!b = tensor<?x?xf16, "kn">
!acc = tensor<?x?xf32, "mn">
!c = tensor<?x?xf16, "mn">

func.func @gemm(%a: !matrix, %b: !matrix, %m: index, %n: index) -> !matrix {
  %empty = tensor.empty(%m, %n) : !matrix
  %c = ck_tile.kernel (%i, %j) in (%m, %n) step ("m", "n")
       ins(%A = %a : !matrix, %B = %b : !matrix) outs(%C = %empty : !matrix)
       attributes {schedule = #ck.schedule<tile = [64, 32, 16]>} {
    %c0 = arith.constant 0 : index
    %depth = tensor.dim %B, %c0 : !matrix
    %step = ck_tile.size "k"
    %zero = arith.constant 0.0 : f32
    %zeros = ck_tile.broadcast %zero : f32 -> !acc
    %sum = scf.for %k = %c0 to %depth step %step iter_args(%acc = %zeros) -> !acc {
      %x = ck_tile.load %A[%i, %k] : !matrix -> !a
      %y = ck_tile.load %B[%k, %j] : !matrix -> !b
      %next = ck_tile.mma %x, %y, %acc : !a, !b -> !acc
      scf.yield %next : !acc
    }
    %rounded = arith.truncf %sum : !acc to !c
    ck_tile.store %rounded, %C[%i, %j] : !c -> memref<?x?xf16>
  }
  return %c : !matrix
}

!tile = tensor<5x24xf32>
!rows = tensor<5x1xi32>

func.func @others(%x: tensor<?x24xf32>, %indices: tensor<100xi32>, %pad: f32, %sums: tensor<9x24xf32>,
                  %least: tensor<100xf32>) -> (tensor<9x24xf32>, tensor<100xf32>) {
  %0:2 = ck_tile.kernel (%i) in (100) step (5)
         ins(%X = %x : tensor<?x24xf32>, %I = %indices : tensor<100xi32>, %P = %pad : f32)
         outs(%S = %sums : tensor<9x24xf32>, %L = %least : tensor<100xf32>) {
    %c0 = arith.constant 0 : index
    %rows = ck_tile.load %I[%i] : tensor<100xi32> -> !rows
    %turned = ck_tile.load %X[%i, %c0] along [1, 0] pad %P : f32 : tensor<?x24xf32> -> tensor<24x5xf32>
    %box = ck_tile.transpose %turned : tensor<24x5xf32> -> !tile
    %picked = ck_tile.gather %X[%rows, %c0] : tensor<?x24xf32>[!rows, index] -> !tile
    %highest = ck_tile.scan max %picked along 1 : !tile
    %own = ck_tile.iota along 0 : !rows
    ck_tile.scatter atomic sum %highest, %S[%own, %c0] : !tile -> memref<9x24xf32>[!rows, index]
    %column = ck_tile.reduce sum %box along 1 : !tile -> tensor<5x1xf32>
    %scalar = ck_tile.reduce min %column : tensor<5x1xf32> -> f32
    ck_tile.store %scalar, %L[%i] : f32 -> memref<100xf32>
  }
  return %0#0, %0#1 : tensor<9x24xf32>, tensor<100xf32>
}
