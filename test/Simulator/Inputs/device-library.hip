// The few functions of ROCm's device library that HIP's headers need here. The
// library that Debian has is too old for most of the chips.
#define DEVICE extern "C" __attribute__((device, used))
#define AXIS(name)                                                             \
  axis == 0 ? __builtin_amdgcn_##name##_x()                                    \
  : axis == 1 ? __builtin_amdgcn_##name##_y() : __builtin_amdgcn_##name##_z()

DEVICE unsigned long __ockl_get_local_id(unsigned axis) { return AXIS(workitem_id); }
DEVICE unsigned long __ockl_get_group_id(unsigned axis) { return AXIS(workgroup_id); }
DEVICE unsigned long __ockl_get_local_size(unsigned axis) { return AXIS(workgroup_size); }

#include <hip/hip_runtime.h>

DEVICE void __atomic_work_item_fence(__cl_mem_fence_flags, __memory_order, __memory_scope) {
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
}
