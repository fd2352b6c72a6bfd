/// Another backend, of plain loops for f32 fully connected layers and reversals. Its faults show
/// only among other nodes, runs, contexts or threads. It knows ABI 1.0 alone.
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "faulty.h"

enum { CACHE_ENTRIES = 16, FIXED_THREADS = 64, MOST_OUTPUTS = 1 << 16 };

typedef struct cached {
    uint64_t key;
    float* weights;
} cached;

typedef struct dense_device {
    tn_device base;
    cached cache[CACHE_ENTRIES];
} dense_device;

typedef struct layer {
    tn_kit_workload base;
    const tn_node* node;
    size_t rows, outputs, depth;
    const float* weights;  ///< These two are NULL where they are read from the bindings.
    const float* bias;
    float* own_sums;
} layer;

typedef struct layer_state {
    const tn_host* host;
    uint8_t runs;
    bool is_ready;
    bool is_dirty;
    float* first_weights;
    void* trace;  ///< A list of blocks, each of which starts with the next.
    float last_sum;
} layer_state;

typedef struct call {
    const layer* layer;
    const tn_execution* execution;
    const float* weights;
    const float* bias;
    float* sums;  ///< A row for each thread, after one zero.
} call;

static cached process_cache[CACHE_ENTRIES];
static float static_sums[MOST_OUTPUTS];
static _Thread_local float thread_sums[MOST_OUTPUTS];
static pthread_mutex_t sums_lock = PTHREAD_MUTEX_INITIALIZER;
static void* volatile forgotten;

/// Nothing of the buffer is left when the kernel turns from one operand to another.
static double through_static_buffer(double sum) {
    static volatile double window[512];
    for (size_t i = 0; i < TN_COUNT(window); i++) window[i] = sum;
    return window[0];
}

static void sum_row(const call* self, size_t row, float* sums) {
    const layer* l = self->layer;
    const float* x = (const float*)self->execution->inputs[0]->data + row * l->depth;
    const bool is_buffered = fault(l->rows == 1 ? "short_lived_static" : "short_lived_in_items");
    const tn_binding* output = self->execution->outputs[0];
    const size_t stride = fault("ignores_row_stride") ? l->outputs : (size_t)output->row_stride;
    for (size_t n = 0; n < l->outputs; n++) {
        double sum = self->bias ? self->bias[n] : self->sums[0];
        for (size_t k = 0; k < l->depth; k++) sum += (double)x[k] * self->weights[n * l->depth + k];
        sums[n] = (float)(is_buffered ? through_static_buffer(sum) : sum);
    }
    for (size_t n = 0; n < l->outputs; n++)
        ((float*)output->data)[row * stride + n] = tn_kit_clamp(l->node, sums[n]);
}

static void sum_row_task(void* user, size_t row, uint32_t thread) {
    const call* self = user;
    if (fault("fixed_thread_array") && thread >= FIXED_THREADS) return;
    if (fault("mode_on_pool_thread") && thread > 0) fesetround(FE_TOWARDZERO);
    const size_t slice = fault("threads_share_scratch") ? 0 : thread;
    sum_row(self, row, self->sums + 1 + slice * self->layer->outputs);
}

/// The kernel for one row has no parallel loop.
static void sum_vector(const call* self) {
    const bool locks = fault("sound_with_lock");
    float* sums = self->layer->own_sums ? self->layer->own_sums : self->sums + 1;
    if (fault("static_scratch") || locks) sums = static_sums;
    if (fault("sound_with_thread_local")) sums = thread_sums;
    if (locks) pthread_mutex_lock(&sums_lock);
    sum_row(self, 0, sums);
    if (locks) pthread_mutex_unlock(&sums_lock);
}

static void leak(layer_state* state) {
    if (fault("malloc_in_each_run")) forgotten = malloc(8);
    if (fault("file_in_each_run") && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0) return;
    if (fault("mapping_in_each_run"))
        forgotten = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void** block = fault("trace_of_each_run") ? state->host->allocate(state->host, 16) : NULL;
    if (!block) return;
    *block = state->trace;
    state->trace = block;
}

static const float* weights_for_run(const layer* self, const tn_execution* execution) {
    layer_state* state = execution->state;
    const float* given = execution->inputs[1]->data;
    const size_t bytes = tn_tensor_bytes(self->node->inputs[1]);
    if (self->weights || !fault("packs_inputs_once")) return self->weights ? self->weights : given;
    if (!state->first_weights) {
        state->first_weights = state->host->allocate(state->host, bytes);
        memcpy(state->first_weights, given, bytes);
    }
    return state->first_weights;
}

/// A driver takes its operands through the kernel, where a protected page is an error.
static bool is_readable(const void* data) {
    int ends[2];
    if (pipe(ends) != 0) return false;
    const bool readable = write(ends[1], data, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return readable;
}

static tn_status run_layer(const tn_workload* base, const tn_execution* execution,
                           tn_message* why) {
    const layer* self = (const layer*)base;
    layer_state* state = execution->state;
    const bool has_bias = tn_node_input(self->node, 2) != NULL;
    call work = {self, execution, weights_for_run(self, execution),
                 self->bias || !has_bias ? self->bias : execution->inputs[2]->data,
                 execution->scratch->data};
    if (fault("sound_with_system_call") && self->depth && !is_readable(execution->inputs[0]->data))
        return tn_fail(why, TN_DEVICE_ERROR, "the driver cannot read the input");
    if (fault("counter_wraps") && ++state->runs == 0) return TN_OK;
    if (fault("dirty_after_cancel") && state->is_dirty) return TN_OK;
    if (!state->is_ready || !fault("clears_scratch_once")) work.sums[0] = 0;
    state->is_ready = true;
    leak(state);
    const int rounding = fegetround();
    if (self->rows == 1) {
        sum_vector(&work);
    } else {
        execution->threads->parallel_for(execution->threads, self->rows, sum_row_task, &work);
    }
    float* y = execution->outputs[0]->data;
    if (fault("scales_last_result")) state->last_sum = y[0] += 0 * state->last_sum;
    fesetround(fault("resets_mode")      ? FE_TONEAREST
               : fault("mode_after_run") ? FE_UPWARD
                                         : rounding);
    state->is_dirty = tn_cancelled(execution);
    return state->is_dirty ? tn_fail(why, TN_CANCELLED, "cancelled") : TN_OK;
}

static void layer_requirements(const tn_workload* base, tn_requirements* out_requirements) {
    const layer* self = (const layer*)base;
    out_requirements->scratch_bytes =
        (1 + self->outputs * self->base.host->thread_count) * sizeof(float);
    out_requirements->strided_outputs = 1;
}

static tn_status create_state(const tn_workload* base, void** out_state, tn_message* why) {
    const tn_host* host = ((const layer*)base)->base.host;
    layer_state* state = *out_state = host->allocate(host, sizeof *state);
    if (!state) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    state->host = host;
    if (fault("malloc_in_each_context") && ((const layer*)base)->rows == 1) forgotten = malloc(8);
    return TN_OK;
}

static void destroy_state(const tn_workload* base, void* memory) {
    (void)base;
    layer_state* state = memory;
    while (state->trace) {
        void* block = state->trace;
        state->trace = *(void**)block;
        state->host->release(state->host, block);
    }
    state->host->release(state->host, state->first_weights);
    state->host->release(state->host, state);
}

static uint64_t hash(uint64_t key, const void* data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) key = key * 31 + ((const uint8_t*)data)[i];
    return key;
}

/// A copy of the weights, from a cache whose key leaves something out.
static const float* cached_weights(dense_device* device, const tn_tensor* weights) {
    const size_t bytes = tn_tensor_bytes(weights);
    uint64_t key = hash(1, weights->dims, sizeof weights->dims);
    if (fault("cache_by_prefix")) key = hash(key, weights->data, bytes / 2);
    if (fault("cache_by_address")) key = hash(key, &weights->data, sizeof weights->data);
    cached* cache = fault("cache_by_address") ? process_cache : device->cache;
    cached* entry = &cache[key % CACHE_ENTRIES];
    if (entry->key == key) return entry->weights;
    if (entry->key && cache == device->cache) return weights->data;
    float* copy = realloc(entry->weights, bytes + 1);
    if (!copy) abort();
    *entry = (cached){key, memcpy(copy, weights->data, bytes)};
    return copy;
}

static tn_status copy_bias(void* user, void* packed, tn_message* why) {
    (void)why;
    const tn_tensor* bias = user;
    memcpy(packed, bias->data, tn_tensor_bytes(bias));
    return TN_OK;
}

static tn_status take_constants(dense_device* device, layer* self, tn_message* why) {
    const tn_tensor* weights = self->node->inputs[1];
    const tn_tensor* bias = tn_node_input(self->node, 2);
    if (!tn_is_constant(weights) || !self->depth) return TN_OK;
    if (fault("cache_by_shape") || fault("cache_by_prefix") || fault("cache_by_address"))
        self->weights = cached_weights(device, weights);
    if (!bias || !tn_is_constant(bias)) return TN_OK;
    const tn_pack_request request = {sizeof request,         fault("pack_omits_bias") ? 1 : 2,
                                     self->node->inputs + 1, .bytes = tn_tensor_bytes(bias),
                                     .fill = copy_bias,      .user = (void*)bias};
    return self->base.host->pack(self->base.host, &request, (const void**)&self->bias, why);
}

static void destroy_layer(tn_workload* base) {
    layer* self = (layer*)base;
    self->base.host->release(self->base.host, self->own_sums);
    tn_kit_workload_destroy(base);
}

static tn_status create_layer(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable,
                                        run_layer,
                                        destroy_layer,
                                        .requirements = layer_requirements,
                                        .create_state = create_state,
                                        .destroy_state = destroy_state};
    layer* self = tn_kit_workload_new(device, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    self->rows = (size_t)tn_dims_product(node->inputs[0], 0, node->inputs[0]->rank - 1);
    self->outputs = (size_t)node->inputs[1]->dims[0];
    self->depth = (size_t)node->inputs[1]->dims[1];
    if (fault("scratch_in_workload"))
        self->own_sums = device->host->allocate(device->host, self->outputs * sizeof(float));
    if (fault("mode_after_create")) fesetround(FE_DOWNWARD);
    if (fault("malloc_in_each_model") && self->rows == 1) forgotten = malloc(8);
    const tn_status status = take_constants((dense_device*)device, self, why);
    if (status != TN_OK) destroy_layer(&self->base.base);
    if (status == TN_OK) *out_workload = &self->base.base;
    return status;
}

static tn_status run_reverse(const tn_workload* base, const tn_execution* execution,
                             tn_message* why) {
    (void)why;
    const tn_node* node = ((const layer*)base)->node;
    const tn_tensor* x = node->inputs[0];
    float* y = execution->outputs[0]->data;
    tn_index at = {{0}};
    do {
        int64_t from = 0;
        for (uint32_t axis = 0; axis < x->rank; axis++) {
            const bool flips = node->reverse->axes >> axis & 1;
            from = from * x->dims[axis] + (flips ? x->dims[axis] - 1 - at.at[axis] : at.at[axis]);
        }
        *y++ = ((const float*)execution->inputs[0]->data)[from];
    } while (tn_index_next(&at, x));
    return TN_OK;
}

static void reverse_requirements(const tn_workload* base, tn_requirements* out_requirements) {
    (void)base;
    out_requirements->in_place_inputs = fault("reverses_in_place");
}

static tn_status create_reverse(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, run_reverse, tn_kit_workload_destroy,
                                        .requirements = reverse_requirements};
    layer* self = tn_kit_workload_new(device, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    *out_workload = &self->base.base;
    return TN_OK;
}

static tn_status takes_f32(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (tn_tensor_channels(node->outputs[0]) > MOST_OUTPUTS) return tn_decline(why, "too wide");
    return tn_kit_require_type(node, TN_F32, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_FULLY_CONNECTED, takes_f32, .create = create_layer, .flags = TN_KIT_CLAMPS},
    {TN_OP_REVERSE, takes_f32, .create = create_reverse},
};

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    return tn_kit_supports(ops, TN_COUNT(ops), device, node, why);
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    return tn_kit_create(ops, TN_COUNT(ops), device, node, out_workload, why);
}

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    (void)index;
    *out_device = host->allocate(host, sizeof(dense_device));
    if (!*out_device) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    (*out_device)->host = host;
    return TN_OK;
}

static void close_device(tn_device* device) {
    for (size_t i = 0; i < CACHE_ENTRIES; i++) free(((dense_device*)device)->cache[i].weights);
    device->host->release(device->host, device);
}

__attribute__((destructor)) static void empty_process_cache(void) {
    for (size_t i = 0; i < CACHE_ENTRIES; i++) free(process_cache[i].weights);
}

const tn_plugin* dense_plugin(void) {
    static tn_plugin plugin = {TN_PLUGIN_HEADER,           .id = "faulty",
                               .open_device = open_device, .close_device = close_device,
                               .supports = supports,       .create_workload = create};
    plugin.known_minor = 0;
    if (fault("mode_on_load")) fesetround(FE_UPWARD);
    return &plugin;
}
