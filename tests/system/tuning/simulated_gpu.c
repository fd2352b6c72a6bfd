#include "simulated_gpu.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>

#include "backend.h"
#include "tuner/tuner.h"

/// The kernel's constants.
enum { TILE };

struct tn_buffer {
    size_t size;
    uint8_t bytes[];
};

struct gpu_pipeline {
    int unused;
};

static simulation* simulation_of(const gpu_device* device) {
    return (simulation*)device->base.host;
}

static void* host_allocate(const tn_host* host, size_t bytes) {
    simulation* s = (simulation*)host;
    if (++s->allocations == s->failing_allocation) return NULL;
    void* memory = aligned_alloc(64, gpu_whole_blocks(bytes));
    assert_non_null(memory);
    s->blocks++;
    return memset(memory, 0, bytes);
}

static void host_release(const tn_host* host, void* memory) {
    ((simulation*)host)->blocks -= memory != NULL;
    free(memory);
}

static void host_log(const tn_host* host, tn_log_level level, const char* text) {
    if (level == TN_LOG_NOTICE) tn_message_append(&((simulation*)host)->notices, "%s\n", text);
}

static const char* host_option(const tn_host* host, const char* key) {
    (void)host;
    (void)key;
    return NULL;
}

static tn_status host_pack(const tn_host* host, const tn_pack_request* request,
                           const void** out_packed, tn_message* why) {
    simulation* s = (simulation*)host;
    assert_in_range(s->packs_kept, 0, TILES - 1);
    void* data = host_allocate(host, request->bytes);
    const tn_status status = data ? request->fill(request->user, data, why) : TN_NO_MEMORY;
    if (status != TN_OK) {
        host_release(host, data);
        return status;
    }
    s->packs[s->packs_kept].data = data;
    s->packs[s->packs_kept++].release = request->release;
    *out_packed = data;
    return TN_OK;
}

static bool may_measure(const tn_host* host, const char* subject, double fraction) {
    simulation* s = (simulation*)host;
    assert_true(*subject && fraction >= 0 && fraction <= 1);
    if (s->measurements_left == 0) return true;
    if (s->measurements_left < 0) return false;
    if (--s->measurements_left == 0) s->measurements_left = -1;
    return true;
}

static tn_status allocate(gpu_device* device, size_t bytes, tn_buffer** out_buffer,
                          tn_message* why) {
    simulation* s = simulation_of(device);
    *out_buffer = host_allocate(&s->host, sizeof(tn_buffer) + bytes);
    if (!*out_buffer) return tn_fail(why, TN_NO_MEMORY, "out of device memory");
    (*out_buffer)->size = bytes;
    if (++s->buffers > s->most_buffers) s->most_buffers = s->buffers;
    return TN_OK;
}

static void release(gpu_device* device, tn_buffer* buffer) {
    simulation_of(device)->buffers--;
    host_release(device->base.host, buffer);
}

static bool is_special(const simulation* s, const gpu_launch* launch) {
    return memcmp(launch->local, s->special_local, sizeof launch->local) == 0 &&
           (!s->special_tile || s->special_tile == launch->constants[TILE]);
}

static fault fault_of(const simulation* s, const gpu_launch* launch) {
    if (is_special(s, launch) && s->special_fault) return s->special_fault;
    return s->tile_fault[launch->constants[TILE]];
}

static tn_status compile(gpu_device* device, const gpu_launch* launch,
                         const gpu_pipeline** out_pipeline, tn_message* why) {
    static const gpu_pipeline pipeline;
    simulation* s = simulation_of(device);
    const uint32_t* local = launch->local;
    assert_true(gpu_local_fits(device, local));
    if (fault_of(s, launch) == DOES_NOT_COMPILE) return tn_decline(why, "too few registers");
    tn_message_append(&s->locals_compiled, "%u,%u,%u ", local[0], local[1], local[2]);
    *out_pipeline = &pipeline;
    return TN_OK;
}

static tn_status create_stream(gpu_device* device, gpu_stream** out_stream, tn_message* why) {
    (void)why;
    *out_stream = (gpu_stream*)simulation_of(device);
    return TN_OK;
}

static void destroy_stream(gpu_stream* stream) {
    (void)stream;
}

static void* address_of(gpu_range range) {
    assert_true(range.offset + range.bytes <= range.buffer->size);
    return range.buffer->bytes + range.offset;
}

static tn_status dispatch(gpu_stream* stream, const gpu_launch* launch,
                          const gpu_range slots[GPU_SLOTS], tn_message* why) {
    (void)why;
    simulation* s = (simulation*)stream;
    const float* x = address_of(slots[IN0]);
    const float* weights = address_of(slots[IN1]);
    float* y = address_of(slots[OUT0]);
    const fault kind = fault_of(s, launch);
    for (int i = kind == ONE_ELEMENT_UNWRITTEN; i < ELEMENTS; i++) {
        y[i] = x[i] * weights[i] * (kind == ROUNDS_OTHERWISE ? 1.000001F : 1);
    }
    if (kind == ONE_ELEMENT_OFF) y[ELEMENTS - 1] += 0.01F * weights[0];

    const int32_t tile = launch->constants[TILE];
    double cost = s->tile_cost[tile] ? s->tile_cost[tile] : 1;
    if (is_special(s, launch)) cost *= s->special_cost;
    s->clock_ns += 1e6 * cost * s->slowness;
    s->tile_samples[tile]++;
    return TN_OK;
}

static tn_status transfer(gpu_stream* stream, tn_transfer kind, gpu_range range, void* host,
                          tn_message* why) {
    (void)stream;
    (void)why;
    if (kind == TN_TRANSFER_UPLOAD) memcpy(address_of(range), host, range.bytes);
    if (kind == TN_TRANSFER_DOWNLOAD) memcpy(host, address_of(range), range.bytes);
    return TN_OK;
}

static tn_status timestamp(gpu_stream* stream, uint64_t* out_time, tn_message* why) {
    (void)why;
    simulation* s = (simulation*)stream;
    *out_time = (uint64_t)s->clock_ns;
    const int sample = s->samples++ / 2;
    s->slowness = pow(1 - s->speed_up, sample) * (1 + s->noise * rand_r(&s->seed) / RAND_MAX);
    return TN_OK;
}

static tn_status nothing_to_do(gpu_stream* stream, tn_message* why) {
    (void)stream;
    (void)why;
    return TN_OK;
}

static gpu_choice standard(const gpu_device* device, const tn_node* node) {
    (void)device;
    (void)node;
    return (gpu_choice){GPU_DIRECT, {1}};
}

static bool accepts(const gpu_device* device, const tn_node* node, const gpu_choice* choice) {
    (void)device;
    (void)node;
    return choice->algorithm == GPU_DIRECT && choice->tile[0] >= 1 && choice->tile[0] <= TILES;
}

/// Tiles 1 to 4 at the rapid level, and all above it.
static uint32_t candidates(const gpu_device* device, const tn_node* node, tn_tuning_level level,
                           gpu_choice* out_choices, uint32_t capacity) {
    (void)device;
    (void)node;
    const uint32_t count = level == TN_TUNING_RAPID ? 4 : TILES;
    assert_true(count <= capacity);
    for (uint32_t i = 0; i < count; i++)
        out_choices[i] = (gpu_choice){GPU_DIRECT, {(int32_t)i + 1}};
    return count;
}

static void write_recipe(gpu_recipe* recipe, const tn_node* node) {
    const gpu_view weights = gpu_table(recipe, node->inputs[1]->data, ELEMENTS * sizeof(float));
    for (int i = 0; i <= simulation_of(recipe->device)->extra_launches; i++) {
        gpu_launch* launch = gpu_add_launch(recipe, "gemm", COLUMNS, ROWS, 1);
        launch->constants[TILE] = recipe->choice.tile[0];
        launch->slots[IN0] = gpu_operand(recipe, node->inputs[0]);
        launch->slots[IN1] = weights;
        launch->slots[OUT0] = gpu_operand(recipe, node->outputs[0]);
    }
}

static tn_status get_recipe(simulation* s, gpu_device* device, tn_message* why) {
    static const gpu_chooser chooser = {standard, accepts, candidates};
    static const gpu_op op = {.op = TN_OP_BINARY, .write = write_recipe, .chooser = &chooser};
    float values[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) values[i] = 3;
    const tn_tensor x = {sizeof x, TN_F32, 2, .dims = {ROWS, COLUMNS}};
    const tn_tensor y = x;
    tn_tensor weights = x;
    weights.data = values;
    weights.constant_id = 1;
    const tn_tensor* const operands[] = {&x, &weights, &y};
    const tn_node node = {sizeof node,       op.op,    "product",   .input_count = 2,
                          .output_count = 1, operands, operands + 2};
    const tn_graph graph = {.input_count = 2, .output_count = 1, operands, operands + 2};
    gpu_recipe recipe;
    TN_TRY(gpu_tuner_recipe(device, &(gpu_job){&op, &node, .graph = &graph}, NULL, &recipe, why));
    s->tile = recipe.choice.tile[0];
    memcpy(s->local, recipe.launches[s->extra_launches].local, sizeof s->local);
    gpu_recipe_release(&recipe);
    return TN_OK;
}

typedef struct text_writer {
    tn_writer base;
    tn_message* text;
} text_writer;

static tn_status append(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    (void)why;
    tn_message_append(((text_writer*)writer)->text, "%.*s", (int)size, (const char*)data);
    return TN_OK;
}

static tn_status use_device(simulation* s, gpu_device* device, tn_message* why) {
    TN_TRY(gpu_device_open(device, why));
    const char* data = s->user_data ? s->user_data : "";
    TN_TRY(gpu_tuning_extension.load(&device->base, data, strlen(data), why));
    TN_TRY(get_recipe(s, device, why));
    text_writer writer = {{sizeof writer.base, append}, &s->saved};
    return gpu_tuning_extension.save(&device->base, &writer.base, why);
}

simulation simulate(simulation given, tn_tuning_level level) {
    static const gpu_api api = {
        .allocate = allocate,
        .release = release,
        .compile = compile,
        .create_stream = create_stream,
        .destroy_stream = destroy_stream,
        .dispatch = dispatch,
        .transfer = transfer,
        .timestamp = timestamp,
        .submit = nothing_to_do,
        .wait = nothing_to_do,
    };
    simulation* s = &given;
    s->host = (tn_host){
        .tuning_level = level,
        .allocate = host_allocate,
        .release = host_release,
        .log = host_log,
        .option = host_option,
        .pack = host_pack,
        .may_measure = may_measure,
    };
    gpu_device device = {
        .base.host = &s->host,
        .api = &api,
        .backend = "sim",
        .shipped_tuning = s->shipped_data,
        .info.name = "Sim \"GPU\" #1",
        .family = GPU_MALI,
        .limits = {.most_local = {256, 256, 64}, .most_items = 256, .most_range = 1 << 20},
    };
    tn_message why;
    s->status = use_device(s, &device, &why);
    for (int i = 0; i < s->packs_kept; i++) {
        s->packs[i].release(s->packs[i].data);
        host_release(&s->host, s->packs[i].data);
    }
    gpu_device_close(&device);
    assert_int_equal(s->blocks, 0);
    if (!s->failing_allocation) assert_int_equal(s->status, TN_OK);
    return given;
}
