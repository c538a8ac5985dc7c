; small.mlir as a release with launch plan version 1 compiled it for gfx942. Never change it.
	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
	.amdhsa_code_object_version 5
	.text
	.globl	affine_0
	.p2align	8
	.type	affine_0,@function
affine_0:
	s_load_dwordx4 s[4:7], s[0:1], 0x18
	s_lshl_b32 s3, s3, 21
	s_add_i32 s3, s3, s2
	s_waitcnt lgkmcnt(0)
	s_cmp_ge_i32 s3, s4
	s_cbranch_scc1 .LBB0_2
	s_load_dwordx4 s[8:11], s[0:1], 0x0
	s_load_dwordx2 s[12:13], s[0:1], 0x10
	s_lshr_b32 s0, s4, 3
	s_and_b32 s1, s2, 7
	s_mul_i32 s0, s0, s1
	s_lshr_b32 s1, s3, 3
	s_add_i32 s0, s0, s1
	s_and_b32 s1, s4, -8
	s_cmp_lt_i32 s3, s1
	s_cselect_b32 s0, s0, s3
	s_lshl_b32 s0, s0, 10
	s_sub_i32 s4, s5, s0
	s_ashr_i32 s1, s0, 31
	v_lshlrev_b32_e32 v1, 4, v0
	v_bfrev_b32_e32 v14, 1
	v_cmp_gt_i32_e32 vcc, s4, v0
	v_or_b32_e32 v6, 0x100, v0
	s_lshl_b64 s[14:15], s[0:1], 4
	v_cndmask_b32_e32 v22, v14, v1, vcc
	v_or_b32_e32 v7, 0x1000, v1
	v_cmp_gt_i32_e32 vcc, s4, v6
	v_or_b32_e32 v10, 0x200, v0
	s_waitcnt lgkmcnt(0)
	s_add_u32 s0, s8, s14
	v_cndmask_b32_e32 v23, v14, v7, vcc
	v_or_b32_e32 v11, 0x2000, v1
	v_cmp_gt_i32_e32 vcc, s4, v10
	v_or_b32_e32 v0, 0x300, v0
	s_addc_u32 s1, s9, s15
	v_cndmask_b32_e32 v24, v14, v11, vcc
	v_or_b32_e32 v1, 0x3000, v1
	v_cmp_gt_i32_e32 vcc, s4, v0
	s_brev_b32 s2, 1
	s_and_b32 s1, s1, 0xffff
	s_mov_b32 s3, 0x27000
	v_cndmask_b32_e32 v25, v14, v1, vcc
	buffer_load_dwordx4 v[2:5], v22, s[0:3], 0 offen
	buffer_load_dwordx4 v[6:9], v23, s[0:3], 0 offen
	buffer_load_dwordx4 v[10:13], v24, s[0:3], 0 offen
	buffer_load_dwordx4 v[14:17], v25, s[0:3], 0 offen
	s_and_b32 s1, s11, 0xffff
	s_mov_b32 s0, s10
	buffer_load_dwordx4 v[18:21], off, s[0:3], 0
	s_add_u32 s0, s12, s14
	s_addc_u32 s1, s13, s15
	s_and_b32 s1, s1, 0xffff
	s_waitcnt vmcnt(4)
	v_mul_lo_u32 v0, v2, s6
	v_mul_lo_u32 v1, v3, s6
	v_mul_lo_u32 v2, v4, s6
	v_mul_lo_u32 v3, v5, s6
	s_waitcnt vmcnt(3)
	v_mul_lo_u32 v4, v6, s6
	v_mul_lo_u32 v5, v7, s6
	v_mul_lo_u32 v6, v8, s6
	v_mul_lo_u32 v7, v9, s6
	s_waitcnt vmcnt(2)
	v_mul_lo_u32 v8, v10, s6
	v_mul_lo_u32 v9, v11, s6
	v_mul_lo_u32 v10, v12, s6
	v_mul_lo_u32 v11, v13, s6
	s_waitcnt vmcnt(1)
	v_mul_lo_u32 v12, v14, s6
	v_mul_lo_u32 v13, v15, s6
	v_mul_lo_u32 v14, v16, s6
	v_mul_lo_u32 v15, v17, s6
	s_waitcnt vmcnt(0)
	v_add_u32_e32 v0, v18, v0
	v_add_u32_e32 v1, v19, v1
	v_add_u32_e32 v2, v20, v2
	v_add_u32_e32 v3, v21, v3
	v_add_u32_e32 v4, v18, v4
	v_add_u32_e32 v5, v19, v5
	v_add_u32_e32 v6, v20, v6
	v_add_u32_e32 v7, v21, v7
	v_add_u32_e32 v8, v18, v8
	v_add_u32_e32 v9, v19, v9
	v_add_u32_e32 v10, v20, v10
	v_add_u32_e32 v11, v21, v11
	v_add_u32_e32 v12, v12, v18
	v_add_u32_e32 v13, v13, v19
	v_add_u32_e32 v14, v14, v20
	v_add_u32_e32 v15, v15, v21
	buffer_store_dwordx4 v[0:3], v22, s[0:3], 0 offen
	buffer_store_dwordx4 v[4:7], v23, s[0:3], 0 offen
	buffer_store_dwordx4 v[8:11], v24, s[0:3], 0 offen
	buffer_store_dwordx4 v[12:15], v25, s[0:3], 0 offen
.LBB0_2:
	s_endpgm
	.section	.rodata,"a",@progbits
	.p2align	6, 0x0
	.amdhsa_kernel affine_0
		.amdhsa_group_segment_fixed_size 0
		.amdhsa_private_segment_fixed_size 0
		.amdhsa_kernarg_size 36
		.amdhsa_user_sgpr_count 2
		.amdhsa_user_sgpr_dispatch_ptr 0
		.amdhsa_user_sgpr_queue_ptr 0
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_user_sgpr_dispatch_id 0
		.amdhsa_user_sgpr_kernarg_preload_length 0
		.amdhsa_user_sgpr_kernarg_preload_offset 0
		.amdhsa_user_sgpr_private_segment_size 0
		.amdhsa_uses_dynamic_stack 0
		.amdhsa_enable_private_segment 0
		.amdhsa_system_sgpr_workgroup_id_x 1
		.amdhsa_system_sgpr_workgroup_id_y 0
		.amdhsa_system_sgpr_workgroup_id_z 1
		.amdhsa_system_sgpr_workgroup_info 0
		.amdhsa_system_vgpr_workitem_id 0
		.amdhsa_next_free_vgpr 26
		.amdhsa_next_free_sgpr 16
		.amdhsa_accum_offset 28
		.amdhsa_reserve_vcc 1
		.amdhsa_reserve_xnack_mask 1
		.amdhsa_float_round_mode_32 0
		.amdhsa_float_round_mode_16_64 0
		.amdhsa_float_denorm_mode_32 3
		.amdhsa_float_denorm_mode_16_64 3
		.amdhsa_dx10_clamp 1
		.amdhsa_ieee_mode 1
		.amdhsa_fp16_overflow 0
		.amdhsa_tg_split 0
		.amdhsa_exception_fp_ieee_invalid_op 0
		.amdhsa_exception_fp_denorm_src 0
		.amdhsa_exception_fp_ieee_div_zero 0
		.amdhsa_exception_fp_ieee_overflow 0
		.amdhsa_exception_fp_ieee_underflow 0
		.amdhsa_exception_fp_ieee_inexact 0
		.amdhsa_exception_int_div_zero 0
	.end_amdhsa_kernel
	.text
.Lfunc_end0:
	.size	affine_0, .Lfunc_end0-affine_0
	.set affine_0.num_vgpr, 26
	.set affine_0.num_agpr, 0
	.set affine_0.numbered_sgpr, 16
	.set affine_0.num_named_barrier, 0
	.set affine_0.private_seg_size, 0
	.set affine_0.uses_vcc, 1
	.set affine_0.uses_flat_scratch, 0
	.set affine_0.has_dyn_sized_stack, 0
	.set affine_0.has_recursion, 0
	.set affine_0.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
	.text
	.globl	affine_1
	.p2align	8
	.type	affine_1,@function
affine_1:
	s_load_dwordx2 s[4:5], s[0:1], 0x18
	s_mov_b32 s6, s3
	s_ashr_i32 s7, s6, 31
	s_ashr_i32 s3, s2, 31
	s_lshl_b64 s[6:7], s[6:7], 21
	s_add_u32 s6, s6, s2
	s_addc_u32 s7, s7, s3
	s_waitcnt lgkmcnt(0)
	v_mov_b64_e32 v[2:3], s[4:5]
	v_cmp_ge_i64_e32 vcc, s[6:7], v[2:3]
	s_cbranch_vccnz .LBB1_9
	s_load_dwordx4 s[12:15], s[0:1], 0x18
	s_load_dwordx4 s[8:11], s[0:1], 0x0
	s_load_dwordx2 s[16:17], s[0:1], 0x10
	s_waitcnt lgkmcnt(0)
	s_lshr_b64 s[12:13], s[4:5], 3
	s_and_b32 s2, s2, 7
	s_lshr_b32 s3, s5, 3
	s_mul_i32 s3, s3, s2
	s_mul_hi_u32 s13, s12, s2
	s_add_i32 s13, s13, s3
	s_mul_i32 s12, s12, s2
	s_lshr_b64 s[2:3], s[6:7], 3
	s_add_u32 s12, s12, s2
	s_addc_u32 s13, s13, s3
	s_and_b32 s2, s4, -8
	v_mov_b32_e32 v2, s2
	v_mov_b32_e32 v3, s5
	v_cmp_lt_i64_e32 vcc, s[6:7], v[2:3]
	s_and_b64 s[2:3], vcc, exec
	s_cselect_b32 s3, s13, s7
	s_cselect_b32 s2, s12, s6
	s_lshl_b64 s[18:19], s[2:3], 14
	s_lshl_b64 s[2:3], s[2:3], 10
	s_sub_u32 s12, s14, s2
	v_mov_b32_e32 v1, 0
	s_subb_u32 s13, s15, s3
	v_lshlrev_b32_e32 v22, 4, v0
	s_add_u32 s8, s8, s18
	v_or_b32_e32 v2, 0x100, v0
	v_mov_b32_e32 v3, v1
	s_addc_u32 s9, s9, s19
	v_or_b32_e32 v20, 0x1000, v22
	v_bfrev_b32_e32 v4, 1
	v_cmp_gt_i64_e64 s[4:5], s[12:13], v[2:3]
	s_getpc_b64 s[2:3]
	s_add_u32 s2, s2, ck.zeros@rel32@lo+4
	s_addc_u32 s3, s3, ck.zeros@rel32@hi+12
	v_cndmask_b32_e64 v3, v4, 0, s[4:5]
	v_cndmask_b32_e64 v2, 0, v20, s[4:5]
	v_lshl_add_u64 v[2:3], s[8:9], 0, v[2:3]
	v_mov_b32_e32 v5, s3
	v_mov_b32_e32 v6, s2
	v_cndmask_b32_e64 v3, v5, v3, s[4:5]
	v_cndmask_b32_e64 v2, v6, v2, s[4:5]
	global_load_dwordx4 v[14:17], v[2:3], off
	v_or_b32_e32 v2, 0x200, v0
	v_mov_b32_e32 v3, v1
	v_or_b32_e32 v18, 0x2000, v22
	v_cmp_gt_i64_e64 s[2:3], s[12:13], v[2:3]
	v_cmp_gt_i64_e64 s[6:7], s[12:13], v[0:1]
	v_or_b32_e32 v0, 0x300, v0
	v_cndmask_b32_e64 v3, v4, 0, s[2:3]
	v_cndmask_b32_e64 v2, 0, v18, s[2:3]
	v_lshl_add_u64 v[2:3], s[8:9], 0, v[2:3]
	v_cndmask_b32_e64 v3, v5, v3, s[2:3]
	v_cndmask_b32_e64 v2, v6, v2, s[2:3]
	v_cmp_gt_i64_e32 vcc, s[12:13], v[0:1]
	v_or_b32_e32 v0, 0x3000, v22
	global_load_dwordx4 v[10:13], v[2:3], off
	v_cndmask_b32_e64 v3, v4, 0, vcc
	v_cndmask_b32_e32 v2, 0, v0, vcc
	v_lshl_add_u64 v[2:3], s[8:9], 0, v[2:3]
	v_cndmask_b32_e32 v25, v5, v3, vcc
	v_cndmask_b32_e32 v24, v6, v2, vcc
	global_load_dwordx4 v[2:5], v[24:25], off
	global_load_dwordx4 v[6:9], v1, s[10:11]
	s_load_dword s12, s[0:1], 0x28
	s_add_u32 s0, s16, s18
	s_addc_u32 s1, s17, s19
	s_and_saveexec_b64 s[10:11], s[6:7]
	s_cbranch_execz .LBB1_3
	v_mov_b32_e32 v23, v1
	v_lshl_add_u64 v[24:25], s[8:9], 0, v[22:23]
	global_load_dwordx4 v[24:27], v[24:25], off
	v_lshl_add_u64 v[22:23], s[0:1], 0, v[22:23]
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_mul_lo_u32 v19, v24, s12
	v_mul_lo_u32 v21, v25, s12
	v_mul_lo_u32 v26, v26, s12
	v_mul_lo_u32 v27, v27, s12
	v_add_u32_e32 v24, v19, v6
	v_add_u32_e32 v25, v21, v7
	v_add_u32_e32 v26, v26, v8
	v_add_u32_e32 v27, v27, v9
	global_store_dwordx4 v[22:23], v[24:27], off
.LBB1_3:
	s_or_b64 exec, exec, s[10:11]
	s_and_saveexec_b64 s[6:7], s[4:5]
	s_cbranch_execz .LBB1_5
	v_mov_b32_e32 v21, v1
	s_waitcnt vmcnt(3) lgkmcnt(0)
	v_mul_lo_u32 v14, v14, s12
	v_mul_lo_u32 v15, v15, s12
	v_mul_lo_u32 v16, v16, s12
	v_mul_lo_u32 v17, v17, s12
	s_waitcnt vmcnt(0)
	v_add_u32_e32 v14, v6, v14
	v_add_u32_e32 v15, v7, v15
	v_add_u32_e32 v16, v8, v16
	v_add_u32_e32 v17, v9, v17
	v_lshl_add_u64 v[20:21], s[0:1], 0, v[20:21]
	global_store_dwordx4 v[20:21], v[14:17], off
.LBB1_5:
	s_or_b64 exec, exec, s[6:7]
	s_and_saveexec_b64 s[4:5], s[2:3]
	s_cbranch_execz .LBB1_7
	v_mov_b32_e32 v19, v1
	s_waitcnt vmcnt(2) lgkmcnt(0)
	v_mul_lo_u32 v10, v10, s12
	v_mul_lo_u32 v11, v11, s12
	v_mul_lo_u32 v12, v12, s12
	v_mul_lo_u32 v13, v13, s12
	s_waitcnt vmcnt(0)
	v_add_u32_e32 v10, v6, v10
	v_add_u32_e32 v11, v7, v11
	v_add_u32_e32 v12, v8, v12
	v_add_u32_e32 v13, v9, v13
	v_lshl_add_u64 v[14:15], s[0:1], 0, v[18:19]
	global_store_dwordx4 v[14:15], v[10:13], off
.LBB1_7:
	s_or_b64 exec, exec, s[4:5]
	s_and_saveexec_b64 s[2:3], vcc
	s_cbranch_execz .LBB1_9
	s_waitcnt vmcnt(1) lgkmcnt(0)
	v_mul_lo_u32 v2, v2, s12
	v_mul_lo_u32 v3, v3, s12
	v_mul_lo_u32 v4, v4, s12
	v_mul_lo_u32 v5, v5, s12
	s_waitcnt vmcnt(0)
	v_add_u32_e32 v2, v2, v6
	v_add_u32_e32 v3, v3, v7
	v_add_u32_e32 v4, v4, v8
	v_add_u32_e32 v5, v5, v9
	v_lshl_add_u64 v[0:1], s[0:1], 0, v[0:1]
	global_store_dwordx4 v[0:1], v[2:5], off
.LBB1_9:
	s_endpgm
	.section	.rodata,"a",@progbits
	.p2align	6, 0x0
	.amdhsa_kernel affine_1
		.amdhsa_group_segment_fixed_size 0
		.amdhsa_private_segment_fixed_size 0
		.amdhsa_kernarg_size 44
		.amdhsa_user_sgpr_count 2
		.amdhsa_user_sgpr_dispatch_ptr 0
		.amdhsa_user_sgpr_queue_ptr 0
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_user_sgpr_dispatch_id 0
		.amdhsa_user_sgpr_kernarg_preload_length 0
		.amdhsa_user_sgpr_kernarg_preload_offset 0
		.amdhsa_user_sgpr_private_segment_size 0
		.amdhsa_uses_dynamic_stack 0
		.amdhsa_enable_private_segment 0
		.amdhsa_system_sgpr_workgroup_id_x 1
		.amdhsa_system_sgpr_workgroup_id_y 0
		.amdhsa_system_sgpr_workgroup_id_z 1
		.amdhsa_system_sgpr_workgroup_info 0
		.amdhsa_system_vgpr_workitem_id 0
		.amdhsa_next_free_vgpr 28
		.amdhsa_next_free_sgpr 20
		.amdhsa_accum_offset 28
		.amdhsa_reserve_vcc 1
		.amdhsa_reserve_xnack_mask 1
		.amdhsa_float_round_mode_32 0
		.amdhsa_float_round_mode_16_64 0
		.amdhsa_float_denorm_mode_32 3
		.amdhsa_float_denorm_mode_16_64 3
		.amdhsa_dx10_clamp 1
		.amdhsa_ieee_mode 1
		.amdhsa_fp16_overflow 0
		.amdhsa_tg_split 0
		.amdhsa_exception_fp_ieee_invalid_op 0
		.amdhsa_exception_fp_denorm_src 0
		.amdhsa_exception_fp_ieee_div_zero 0
		.amdhsa_exception_fp_ieee_overflow 0
		.amdhsa_exception_fp_ieee_underflow 0
		.amdhsa_exception_fp_ieee_inexact 0
		.amdhsa_exception_int_div_zero 0
	.end_amdhsa_kernel
	.text
.Lfunc_end1:
	.size	affine_1, .Lfunc_end1-affine_1
	.set affine_1.num_vgpr, 28
	.set affine_1.num_agpr, 0
	.set affine_1.numbered_sgpr, 20
	.set affine_1.num_named_barrier, 0
	.set affine_1.private_seg_size, 0
	.set affine_1.uses_vcc, 1
	.set affine_1.uses_flat_scratch, 0
	.set affine_1.has_dyn_sized_stack, 0
	.set affine_1.has_recursion, 0
	.set affine_1.has_indirect_call, 0
	.section	.AMDGPU.csdata,"",@progbits
	.text
	.p2alignl 6, 3212836864
	.fill 256, 4, 3212836864
	.section	.AMDGPU.gpr_maximums,"",@progbits
	.set amdgpu.max_num_vgpr, 0
	.set amdgpu.max_num_agpr, 0
	.set amdgpu.max_num_sgpr, 0
	.set amdgpu.max_num_named_barrier, 0
	.text
	.type	ck.zeros,@object
	.section	.rodata.cst16,"aM",@progbits,16
	.p2align	4, 0x0
ck.zeros:
	.zero	16
	.size	ck.zeros, 16
	.type	.Lck.plan,@object
	.section	.ck.plan,"a",@progbits
	.p2align	4, 0x0
.Lck.plan:
	.ascii	"{\"functions\":[{\"arguments\":[{\"shape\":[null,4],\"type\":\"i32\"},{\"type\":\"i32\"}],\"checks\":[{\"condition\":23,\"message\":\"a kernel has at most 2147483647 tiles, but this needs {}\",\"values\":[20]}],\"launches\":[{\"arguments\":[{\"index\":0,\"kind\":\"argument\",\"offset\":0},{\"kind\":\"constant\",\"offset\":0,\"symbol\":\"ck.constant.0\"},{\"index\":0,\"kind\":\"result\",\"offset\":0},{\"kind\":\"i32\",\"value\":20},{\"kind\":\"i32\",\"value\":1},{\"index\":1,\"kind\":\"scalar\",\"word\":0}],\"block\":[256,1,1],\"grid\":[25,6,28],\"kernel\":\"affine_0\",\"when\":13},{\"arguments\":[{\"index\":0,\"kind\":\"argument\",\"offset\":0},{\"kind\":\"constant\",\"offset\":0,\"symbol\":\"ck.constant.0\"},{\"index\":0,\"kind\":\"result\",\"offset\":0},{\"kind\":\"i32\",\"value\":20},{\"kind\":\"i32_high\",\"value\":20},{\"kind\":\"i32\",\"value\":1},{\"kind\":\"i32_high\",\"value\":1},{\"index\":1,\"kind\":\"scalar\",\"word\":0}],\"block\":[256,1,1],\"grid\":[25,6,28],\"kernel\":\"affine_1\",\"when\":29}],\"name\":\"affine\",\"results\":[{\"shape\":[1,8],\"type\":\"i32\"}],\"values\":[[\"const\",0],[\"dim\",0,0],[\"const\",1073741824],[\"lt\",1,2],[\"const\",4097],[\"min\",1,4],[\"const\",1],[\"sub\",5,6],[\"const\",4],[\"mul\",7,8],[\"const\",268435456],[\"lt\",9,10],[\"and\",3,11],[\"and\",12,11],[\"const\",2147483647],[\"const\",1023],[\"add\",1,15],[\"const\",1024],[\"sub\",0,16],[\"ceildiv\",18,17],[\"sub\",0,19],[\"lt\",14,20],[\"and\",13,21],[\"xor\",22,6],[\"const\",2097152],[\"min\",20,24],[\"const\",2097151],[\"add\",20,26],[\"div\",27,24],[\"xor\",13,6]],\"workspace\":0}],\"target\":\"gfx942\",\"version\":1}"
	.size	.Lck.plan, 1414
	.protected	ck.constant.0
	.type	ck.constant.0,@object
	.section	.rodata,"a",@progbits
	.globl	ck.constant.0
	.p2align	8, 0x0
ck.constant.0:
	.asciz	"\001\000\000\000\024\000\000\000,\001\000\000\240\017\000"
	.size	ck.constant.0, 16
	.section	".note.GNU-stack","",@progbits
	.amdgpu_metadata
---
amdhsa.kernels:
  - .agpr_count:     0
    .args:
      - .address_space:  global
        .offset:         0
        .size:           8
        .value_kind:     global_buffer
      - .address_space:  global
        .offset:         8
        .size:           8
        .value_kind:     global_buffer
      - .address_space:  global
        .offset:         16
        .size:           8
        .value_kind:     global_buffer
      - .offset:         24
        .size:           4
        .value_kind:     by_value
      - .offset:         28
        .size:           4
        .value_kind:     by_value
      - .offset:         32
        .size:           4
        .value_kind:     by_value
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 36
    .max_flat_workgroup_size: 256
    .name:           affine_0
    .private_segment_fixed_size: 0
    .reqd_workgroup_size:
      - 256
      - 1
      - 1
    .sgpr_count:     22
    .sgpr_spill_count: 0
    .symbol:         affine_0.kd
    .uniform_work_group_size: 1
    .uses_dynamic_stack: false
    .vgpr_count:     26
    .vgpr_spill_count: 0
    .wavefront_size: 64
  - .agpr_count:     0
    .args:
      - .address_space:  global
        .offset:         0
        .size:           8
        .value_kind:     global_buffer
      - .address_space:  global
        .offset:         8
        .size:           8
        .value_kind:     global_buffer
      - .address_space:  global
        .offset:         16
        .size:           8
        .value_kind:     global_buffer
      - .offset:         24
        .size:           4
        .value_kind:     by_value
      - .offset:         28
        .size:           4
        .value_kind:     by_value
      - .offset:         32
        .size:           4
        .value_kind:     by_value
      - .offset:         36
        .size:           4
        .value_kind:     by_value
      - .offset:         40
        .size:           4
        .value_kind:     by_value
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 44
    .max_flat_workgroup_size: 256
    .name:           affine_1
    .private_segment_fixed_size: 0
    .reqd_workgroup_size:
      - 256
      - 1
      - 1
    .sgpr_count:     26
    .sgpr_spill_count: 0
    .symbol:         affine_1.kd
    .uniform_work_group_size: 1
    .uses_dynamic_stack: false
    .vgpr_count:     28
    .vgpr_spill_count: 0
    .wavefront_size: 64
amdhsa.target:   amdgcn-amd-amdhsa--gfx942
amdhsa.version:
  - 1
  - 2
...
	.end_amdgpu_metadata
