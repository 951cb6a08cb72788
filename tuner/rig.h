/* One problem's operands on a device, for verifying and timing kernels in this process.
 * The reference works from the problem alone and shares no code with kernels/. */
#ifndef KG_TUNER_RIG_H
#define KG_TUNER_RIG_H

#include "device/testbed.h"

typedef struct kg_rig kg_rig;

/* Fails with KGEN_NO_MEMORY, before touching any, where the operands do not fit in memory. */
kgen_status kg_rig_open(kg_device *device, const kg_problem *problem, kg_rig **rig);
void kg_rig_close(kg_rig *rig);

/* For code that promises less than kgen's. From now on it need not keep a NaN's bits in a
 * transpose, repeat its bits, work in place, or take barely aligned pointers; and it may read a
 * little past its inputs. */
void kg_rig_allow_for_peers(kg_rig *rig);

/* Runs a kernel on exact inputs and on real ones. Fails with KGEN_WRONG_RESULT, naming the first
 * bad element, if a result is off or anything but the result and workspace was written. */
kgen_status kg_rig_verify(kg_rig *rig, const kg_executable *executable, size_t workspace_bytes);

/* The mean time of `repeats` launches on random data. */
kgen_status kg_rig_time(kg_rig *rig, const kg_executable *executable, size_t workspace_bytes,
                        int repeats, double *microseconds);

/* Does now the filling that the next kg_rig_time would start with. */
kgen_status kg_rig_prepare(kg_rig *rig, size_t workspace_bytes);

/* Makes timed launches rotate through copies of the operands, so that none is in a cache. */
void kg_rig_set_cold(kg_rig *rig, bool cold);

/* The memory that those copies take. */
int64_t kg_rig_cold_bytes(const kg_target *target, const kg_problem *problem);

/* The device pointers by kg_operand, holding random data, for benchmarks to share with peers.
 * Verifying moves the operands: ask again after it. */
kgen_status kg_rig_operands(kg_rig *rig, void *operands[KG_OPERANDS]);

/* kg_rig_verify for any other way of running the problem: the client library, or a peer. */
typedef kgen_status (*kg_rig_runner)(void *const operands[KG_OPERANDS], void *workspace,
                                     void *context);
kgen_status kg_rig_verify_runner(kg_rig *rig, kg_rig_runner run, void *context,
                                 size_t workspace_bytes);

#endif
