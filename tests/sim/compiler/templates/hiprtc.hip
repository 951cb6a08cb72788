/* The part of hipRTC's built-in header that is simulated. */
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))

#define __SIM_AXES(name)                                                 \
    (uint3{__builtin_amdgcn_##name##_x(), __builtin_amdgcn_##name##_y(), \
           __builtin_amdgcn_##name##_z()})
#define threadIdx __SIM_AXES(workitem_id)
#define blockIdx __SIM_AXES(workgroup_id)
#define blockDim __SIM_AXES(workgroup_size)
#define gridDim                                                                        \
    (uint3{__SIM_AXES(grid_size).x / blockDim.x, __SIM_AXES(grid_size).y / blockDim.y, \
           __SIM_AXES(grid_size).z / blockDim.z})

__SIM_FUNCTION void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <typename T> __SIM_FUNCTION T __shfl(T value, int lane) {
    return __builtin_bit_cast(
        T, __builtin_amdgcn_ds_bpermute(4 * lane, __builtin_bit_cast(int, value)));
}

template <typename T> __SIM_FUNCTION T __shfl_xor(T value, int mask) {
    return __shfl(value, __builtin_amdgcn_mbcnt_hi(~0U, __builtin_amdgcn_mbcnt_lo(~0U, 0)) ^ mask);
}
