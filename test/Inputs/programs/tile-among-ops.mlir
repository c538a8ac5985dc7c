// A tile kernel between two ck ops, for any number of rows: relu(cumsum(a @ b.T)).

!sums = tensor<?x48xf32>
!part = tensor<?x48xf32, "m">

func.func @main(%a: tensor<?x32xf16>, %b: tensor<48x32xf16>) -> !sums {
  %product = ck.gemm "mk,nk->mn" %a, %b : tensor<?x32xf16>, tensor<48x32xf16> -> !sums
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %a, %c0 : tensor<?x32xf16>
  %empty = tensor.empty(%rows) : !sums
  %sums = ck_tile.kernel (%i) in (%rows) step ("m") ins(%x = %product : !sums) outs(%y = %empty : !sums) {
    %first = arith.constant 0 : index
    %part = ck_tile.load %x[%i, %first] : !sums -> !part
    %scanned = ck_tile.scan sum %part along 1 : !part
    ck_tile.store %scanned, %y[%i, %first] : !part -> memref<?x48xf32>
  }
  %result = ck.activation relu %sums : !sums
  return %result : !sums
}
