; Sums of a uniform shift and a divergent addend become scalar instructions, so
; every lane gets those of the first.
; RUN: %llc-amdgpu -mcpu=gfx90a < %s | FileCheck %s

; CHECK: v_readfirstlane_b32 [[FIRST:s[0-9]+]],
; CHECK: s_lshl1_add_u32 s{{[0-9]+}}, s{{[0-9]+}}, [[FIRST]]
define amdgpu_kernel void @f(ptr %arg, ptr %arg1, ptr %arg2) {
bb:
  %i = tail call range(i32 0, 64) i32 @llvm.amdgcn.workitem.id.x()
  %i3 = icmp samesign ult i32 %i, 15
  %.lhs.trunc = trunc nuw nsw i32 %i to i8
  %i4 = udiv i8 %.lhs.trunc, 3
  %.zext = zext nneg i8 %i4 to i32
  %i5 = add nsw i32 %.zext, -4
  br label %bb6

bb6:
  %i7 = phi i32 [ 0, %bb ], [ %i47, %bb6 ]
  %.frozen = freeze i32 %i7
  %i8 = udiv i32 %.frozen, 10
  %i9 = shl nuw nsw i32 %i8, 1
  %i10 = add nsw i32 %i9, %i5
  %i11 = or disjoint i32 %i7, 56
  %.frozen200 = freeze i32 %i11
  %i12 = udiv i32 %.frozen200, 10
  %i13 = sub nsw i32 %i12, %i8
  %i14 = mul i32 %i13, 60
  %i15 = shl nuw nsw i32 %i12, 1
  %i16 = add nsw i32 %i15, %i5
  %i17 = icmp samesign ult i32 %i16, 12
  %i18 = icmp ult i32 0, 15
  %i19 = and i1 %i17, %i18
  %i20 = and i1 %i3, %i19
  %i21 = select i1 %i20, i32 0, i32 -2147483648
  %i22 = tail call i16 @llvm.amdgcn.raw.ptr.buffer.load.i16(ptr addrspace(8) null, i32 %i21, i32 0, i32 0)
  %i23 = or disjoint i32 %i7, 62
  %.frozen212 = freeze i32 %i23
  %i24 = udiv i32 %.frozen212, 10
  %i25 = sub nsw i32 %i24, %i8
  %i26 = mul i32 %i25, 60
  %i27 = shl nuw nsw i32 %i24, 1
  %i28 = add nsw i32 %i27, %i5
  %i29 = icmp samesign ult i32 %i28, 12
  %i30 = icmp ult i32 0, 15
  %i31 = and i1 %i29, %i30
  %i32 = and i1 %i3, %i31
  %i33 = select i1 %i32, i32 0, i32 -2147483648
  %i34 = tail call i16 @llvm.amdgcn.raw.ptr.buffer.load.i16(ptr addrspace(8) null, i32 %i33, i32 0, i32 0)
  %i35 = or disjoint i32 %i7, 63
  %.frozen214 = freeze i32 %i35
  %i36 = udiv i32 %.frozen214, 10
  %i37 = sub nsw i32 %i36, %i8
  %i38 = mul i32 %i37, 60
  %i39 = shl nuw nsw i32 %i36, 1
  %i40 = add nsw i32 %i39, %i5
  %i41 = icmp samesign ult i32 %i40, 12
  %i42 = icmp ult i32 0, 15
  %i43 = and i1 %i41, %i42
  %i44 = and i1 %i3, %i43
  %i45 = select i1 %i44, i32 0, i32 -2147483648
  %i46 = tail call i16 @llvm.amdgcn.raw.ptr.buffer.load.i16(ptr addrspace(8) null, i32 %i45, i32 0, i32 0)
  %i47 = add nuw nsw i32 %i7, 64
  %i48 = insertelement <2 x i16> poison, i16 %i22, i64 0
  %i49 = insertelement <2 x i16> %i48, i16 0, i64 1
  %i50 = insertelement <2 x i16> poison, i16 %i34, i64 0
  %i51 = insertelement <2 x i16> %i50, i16 %i46, i64 1
  %i52 = bitcast <2 x i16> %i51 to <1 x i32>
  %i53 = shufflevector <1 x i32> %i52, <1 x i32> poison, <4 x i32> <i32 0, i32 poison, i32 poison, i32 poison>
  %i54 = shufflevector <2 x i16> %i49, <2 x i16> zeroinitializer, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 poison, i32 poison, i32 poison, i32 poison>
  %i55 = bitcast <8 x i16> %i54 to <4 x i32>
  %i56 = shufflevector <4 x i32> %i55, <4 x i32> zeroinitializer, <4 x i32> <i32 0, i32 1, i32 4, i32 poison>
  %i57 = shufflevector <4 x i32> %i56, <4 x i32> %i53, <4 x i32> <i32 0, i32 1, i32 2, i32 4>
  store <4 x i32> %i57, ptr addrspace(3) null, align 16
  br label %bb6
}
