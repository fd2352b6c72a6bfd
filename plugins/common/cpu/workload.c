#include "workload.h"

void cpu_workload_destroy(tn_workload* workload) {
    const cpu_workload* self = (const cpu_workload*)workload;
    self->base.host->release(self->base.host, self->table);
    tn_kit_workload_destroy(workload);
}

const char* cpu_workload_name(const tn_workload* workload) {
    return ((const cpu_workload*)workload)->name;
}

void cpu_workload_requirements(const tn_workload* workload, tn_requirements* out_requirements) {
    const tn_requirements* stated = &((const cpu_workload*)workload)->requirements;
    out_requirements->flags = stated->flags;
    out_requirements->scratch_bytes = stated->scratch_bytes;
    out_requirements->over_read = stated->over_read;
    out_requirements->packed_inputs = stated->packed_inputs;
    out_requirements->in_place_inputs = stated->in_place_inputs;
    out_requirements->strided_inputs = stated->strided_inputs;
    out_requirements->strided_outputs = stated->strided_outputs;
}

void* cpu_workload_new(tn_device* device, const tn_iworkload* vtable, size_t bytes,
                       const char* name, tn_workload** out_workload, tn_message* why) {
    cpu_workload* self = tn_kit_workload_new(device, vtable, bytes, why);
    if (!self) return NULL;
    self->kernels = cpu_level_of(device)->stream;
    self->name = name;
    self->device = device;
    *out_workload = &self->base.base;
    return self;
}

tn_status cpu_workload_finish(tn_workload** workload, tn_message* why) {
    const tn_status status = (*workload)->vtable->resize(*workload, why);
    if (status == TN_OK) return TN_OK;
    cpu_workload_destroy(*workload);
    *workload = NULL;
    return status;
}

tn_status cpu_nothing_to_plan(tn_workload* workload, tn_message* why) {
    (void)workload;
    (void)why;
    return TN_OK;
}

tn_status cpu_workload_reserve(cpu_workload* self, size_t bytes, tn_message* why) {
    if (self->table && bytes <= self->table_bytes) return TN_OK;
    const tn_host* host = self->base.host;
    bytes = cpu_round_up(cpu_max(bytes, 1), 64);
    void* table = host->allocate(host, bytes);
    if (!table) return tn_fail(why, TN_NO_MEMORY, "out of memory for a table of %zu bytes", bytes);
    host->release(host, self->table);
    self->table = table;
    self->table_bytes = bytes;
    return TN_OK;
}

tn_status cpu_supports_f32(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return tn_kit_require_type(node, TN_F32, why);
}

tn_status cpu_require_plain(const tn_tensor* tensor, bool raw, tn_message* why) {
    if (tensor->dtype == TN_F16 || tensor->dtype == TN_BF16) {
        return tn_decline(why, "%s operand; floats are computed as f32",
                          tn_dtype_name(tensor->dtype));
    }
    if (tn_is_quantized(tensor) && !raw) {
        return tn_decline(why, "no kernel for quantized %s operands", tn_dtype_name(tensor->dtype));
    }
    return TN_OK;
}
