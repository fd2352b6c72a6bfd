/// The graph's memory and its values.
#include "graph/dag.h"
#include "base/sized.h"

#include <math.h>

void tn_dag_release(tn_dag* dag) {
    for (uint32_t i = 0; i < dag->values.count; i++) {
        tn_heap_release(dag->region.heap, ((tn_value*)dag->values.items[i])->owned);
    }
    tn_region_release(&dag->region);
}

bool tn_dag_check(tn_dag* dag, tn_status status, const tn_message* why) {
    if (status != TN_OK) dag->builder.record_error(&dag->builder, status, why->text);
    return tn_dag_ok(dag);
}

void* tn_dag_allocate(tn_dag* dag, size_t bytes) {
    void* memory = tn_region_allocate(&dag->region, bytes);
    if (!memory) dag->builder.record_error(&dag->builder, TN_NO_MEMORY, "out of memory");
    return memory;
}

void* tn_dag_copy(tn_dag* dag, const void* data, size_t bytes) {
    void* copy = tn_dag_allocate(dag, bytes);
    if (copy && bytes) memcpy(copy, data, bytes);
    return copy;
}

const char* tn_dag_text(tn_dag* dag, const char* text) {
    return text ? tn_dag_copy(dag, text, strlen(text) + 1) : NULL;
}

bool tn_dag_push(tn_dag* dag, tn_list* list, void* item) {
    if (tn_list_push(list, &dag->region, item)) return true;
    dag->builder.record_error(&dag->builder, TN_NO_MEMORY, "out of memory");
    return false;
}

bool tn_dag_remember(tn_dag* dag, tn_id_set* set, uint64_t hash) {
    const size_t before = set->count;
    if (!tn_id_set_add(set, &dag->region, hash ? hash : 1)) {
        dag->builder.record_error(&dag->builder, TN_NO_MEMORY, "out of memory");
    }
    return set->count > before;
}

static bool has_channel_axis(const tn_tensor* tensor) {
    return tensor->rank <= TN_MAX_RANK && (uint32_t)tensor->channel_axis < tensor->rank &&
           (uint64_t)tensor->dims[tensor->channel_axis] <= INT32_MAX;
}

static void copy_channels(tn_dag* dag, tn_tensor* tensor) {
    if (!has_channel_axis(tensor)) {
        tn_build_fail(&dag->builder, TN_INVALID, "quantized along axis %d of a tensor of rank %u",
                      tensor->channel_axis, tensor->rank);
        return;
    }
    const size_t count = (size_t)tensor->dims[tensor->channel_axis];
    float* scales = tn_dag_allocate(dag, (count + 1) * sizeof *scales);
    if (!scales) return;
    tensor->channel_scales = memcpy(scales, tensor->channel_scales, count * sizeof *scales);
    // A shape rule may lengthen the axis and then compare scales. This ends such a comparison.
    scales[count] = NAN;
    if (tensor->channel_zero_points) {
        tensor->channel_zero_points =
            tn_dag_copy(dag, tensor->channel_zero_points, count * sizeof(int32_t));
    }
}

tn_value* tn_dag_new_value(tn_dag* dag, const tn_tensor* like) {
    if (dag->values.count == TN_MAX_TENSORS) {
        tn_build_fail(&dag->builder, TN_UNSUPPORTED, "the graph is over the limit of %d tensors",
                      TN_MAX_TENSORS);
        return NULL;
    }
    tn_message why;
    if (!tn_dag_check(dag, tn_check_tensor_request(like, &why), &why)) return NULL;
    tn_value* value = tn_dag_allocate(dag, sizeof *value);
    if (!value || !tn_dag_push(dag, &dag->values, value)) return NULL;
    value->dag = dag;
    tn_tensor* tensor = &value->tensor;
    tn_copy_in(tensor, sizeof *tensor, like);
    tensor->name = NULL;
    tensor->data = NULL;
    tensor->constant_id = 0;
    tensor->use_count = 0;
    tensor->layout = 0;
    tensor->id = dag->values.count - 1;
    if (tensor->channel_scales) {
        copy_channels(dag, tensor);
    } else {
        tensor->channel_axis = 0;
        tensor->channel_zero_points = NULL;
    }
    return tn_dag_ok(dag) ? value : NULL;
}

static tn_status check_quantization(const tn_tensor* tensor, tn_message* why) {
    const tn_dtype dtype = tensor->dtype;
    if (tn_dtype_is_float(dtype) || dtype == TN_BOOL || dtype == TN_U32 || dtype == TN_U64) {
        return tn_fail(why, TN_INVALID, "a %s tensor has a scale", tn_dtype_name(dtype));
    }
    if (tensor->channel_scales && !has_channel_axis(tensor)) {
        return tn_fail(why, TN_INVALID, "a tensor is quantized along an axis that it lacks");
    }
    const size_t size = tn_dtype_size(tensor->dtype);
    const int64_t span = INT64_C(1) << (size < 4 ? 8 * size : 32);
    const int64_t lowest = tn_dtype_is_unsigned(dtype) ? 0 : -span / 2;
    const int64_t count = tensor->channel_scales ? tensor->dims[tensor->channel_axis] : 1;
    for (int64_t i = 0; i < count; i++) {
        const float scale = tn_scale_at(tensor, i);
        const int32_t zero_point = tn_zero_point_at(tensor, i);
        // Converters give a channel of all zeros the scale 0.
        if (!isfinite(scale) || scale < 0) {
            return tn_fail(why, TN_INVALID, "a tensor has the scale %g", scale);
        }
        if (zero_point < lowest || zero_point >= lowest + span) {
            return tn_fail(why, TN_INVALID, "the zero point %d does not fit %s", zero_point,
                           tn_dtype_name(tensor->dtype));
        }
    }
    return TN_OK;
}

tn_status tn_check_tensor(const tn_tensor* tensor, tn_message* why) {
    if (!tn_dtype_size(tensor->dtype)) {
        return tn_fail(why, TN_INVALID, "a tensor has the unknown type %d", tensor->dtype);
    }
    if (tensor->rank > TN_MAX_RANK) {
        return tn_decline(why, "a tensor has rank %u; the most is %d", tensor->rank, TN_MAX_RANK);
    }
    int64_t bytes = (int64_t)tn_dtype_size(tensor->dtype);
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        const int64_t size = tensor->dims[axis];
        if (size < 0) return tn_fail(why, TN_INVALID, "a tensor has size %lld", (long long)size);
        if (size > TN_MAX_TENSOR_BYTES / bytes) {
            tn_tensor_text text;
            return tn_decline(why, "a tensor of %s is over the limit of %d GiB",
                              tn_tensor_describe(tensor, &text), (int)(TN_MAX_TENSOR_BYTES >> 30));
        }
        if (size) bytes *= size;
    }
    return tn_is_quantized(tensor) ? check_quantization(tensor, why) : TN_OK;
}
