// gfx942 has no WMMA, so LLVM's back end gives up on this kernel.
func.func @f() {
  return
}

gpu.module @kernels {
  llvm.func @k(%p: !llvm.ptr<1>, %a: vector<16xf16>, %c: vector<8xf32>) attributes {rocdl.kernel} {
    %d = llvm.call_intrinsic "llvm.amdgcn.wmma.f32.16x16x16.f16"(%a, %a, %c)
        : (vector<16xf16>, vector<16xf16>, vector<8xf32>) -> vector<8xf32>
    llvm.store %d, %p : vector<8xf32>, !llvm.ptr<1>
    llvm.return
  }
}
