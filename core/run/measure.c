#include "run/measure.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "device/artifacts.h"
#include "run/dry_run.h"

/// A step's time is its median over samples that are spread over `WINDOW_NS`. The least would
/// flatter short steps, which have more chances to meet a quiet moment, and add up to a run that
/// never is.
enum { FEWEST_SAMPLES = 5, MOST_SAMPLES = 25 };
#define WINDOW_NS UINT64_C(50000000)
/// A slow backend gets fewer samples than the fewest, and at least one.
#define PATIENCE_NS UINT64_C(500000000)

typedef struct step_times {
    float host[MOST_SAMPLES];
    float device[MOST_SAMPLES];
} step_times;

/// The model with all the nodes that are on trial for one backend placed on it.
typedef struct trial {
    tn_backend_set* backend_set;
    tn_request request;
    tn_region region;
    tn_program* program;
    step_times* times;  ///< By step.
    uint32_t sample_count;
    double clock_ns;  ///< What reading the clock adds to the time of a step.
} trial;

static void record(const trial* t, const tn_instance* instance) {
    for (uint32_t i = 0; i < instance->call_count; i++) {
        const tn_profile_event* event = &instance->events[i];
        step_times* times = &t->times[event->step];
        times->host[t->sample_count] = (float)(event->end_ns - event->start_ns);
        times->device[t->sample_count] = (float)(event->device_end_ns - event->device_start_ns);
    }
}

static int ascending(const void* left, const void* right) {
    const float a = *(const float*)left;
    const float b = *(const float*)right;
    return (a > b) - (a < b);
}

/// Of two in the middle it takes the lower, as a disturbance only ever adds time.
static double median(float* samples, uint32_t count) {
    qsort(samples, count, sizeof *samples, ascending);
    return samples[(count - 1) / 2];
}

static double time_the_clock(void) {
    float samples[MOST_SAMPLES];
    for (uint32_t i = 0; i < MOST_SAMPLES; i++) {
        const uint64_t start = tn_now_ns();
        samples[i] = (float)(tn_now_ns() - start);
    }
    return median(samples, MOST_SAMPLES);
}

static bool has_enough_samples(const trial* t, uint64_t elapsed_ns) {
    return t->sample_count == MOST_SAMPLES ||
           elapsed_ns >= (t->sample_count < FEWEST_SAMPLES ? PATIENCE_NS : WINDOW_NS);
}

/// A sample is the last run in its share of the window.
static tn_status take_samples(trial* t, tn_instance* instance, tn_message* why) {
    t->clock_ns = time_the_clock();
    const uint64_t start = tn_now_ns();
    uint64_t sample_start = start;
    do {
        do {
            TN_TRY(tn_instance_run(instance, why));
        } while (tn_now_ns() - sample_start < WINDOW_NS / MOST_SAMPLES);
        record(t, instance);
        t->sample_count++;
        sample_start = tn_now_ns();
    } while (!has_enough_samples(t, sample_start - start));
    return TN_OK;
}

static tn_status run_trial(trial* t, tn_message* why) {
    TN_TRY(tn_program_create(t->backend_set, &t->request, &t->program, why));
    t->times = tn_region_allocate(&t->region, t->program->steps.count * sizeof *t->times);
    if (!t->times) return tn_no_memory(why);
    tn_dry_run run;
    tn_status status = tn_dry_run_open(&run, t->program, why);
    // The first run pays for page faults and lazy set-up.
    if (status == TN_OK) status = tn_instance_run(run.instance, why);
    if (status == TN_OK) status = take_samples(t, run.instance, why);
    tn_dry_run_close(&run);
    return status;
}

/// What the steps of the backend on trial add up to.
typedef struct totals {
    double host_ns;
    double work_ns;
    double transfer_ns;
    double transfer_bytes;
    double weight;
    double syncs;
} totals;

static void book_step(const trial* t, const tn_step* step, double ns, tn_timings* timings,
                      totals* sums) {
    const tn_graph* graph = step->info.graph;
    sums->weight += tn_share_step_time(t->program, step, ns, timings->node_ns);
    sums->work_ns += ns;
    sums->syncs += step->info.kind == TN_STEP_SYNC;
    if (graph->node_count == 0 && graph->input_count) {
        sums->transfer_ns += ns;
        sums->transfer_bytes += (double)tn_tensor_bytes(graph->inputs[0]);
    }
}

static void summarise(const trial* t, tn_timings* timings) {
    const tn_program* program = t->program;
    const uint32_t index = t->request.trial - 1;
    const tn_backend* backend = t->backend_set->backends[index];
    const bool queued = tn_backend_has_queue(backend);
    totals sums = {0};
    for (uint32_t at = 0; at < program->placement_count; at++) {
        timings->node_ns[at] = program->placements[at].backend == index ? 0 : -1;
    }
    for (uint32_t i = 0; i < program->steps.count; i++) {
        const tn_step* step = program->steps.items[i];
        if (step->backend != index || step->info.kind == TN_STEP_COPY) continue;
        const double host_ns = fmax(median(t->times[i].host, t->sample_count) - t->clock_ns, 0);
        const double device_ns = median(t->times[i].device, t->sample_count);
        sums.host_ns += host_ns;
        book_step(t, step, queued ? device_ns : host_ns, timings, &sums);
    }
    tn_overheads* overheads = &timings->overheads;
    *overheads = (tn_overheads){sizeof *overheads};
    if (sums.transfer_bytes > 0)
        overheads->transfer_ns_per_byte = sums.transfer_ns / sums.transfer_bytes;
    if (!queued || sums.syncs == 0) return;
    if (backend->module->timing.timestamp) {
        overheads->partition_ns = fmax(sums.host_ns - sums.work_ns, 0) / sums.syncs;
        return;
    }
    // Without a device clock, only the total is known. The overheads stay the backend's own.
    if (backend->module->cost.overheads)
        backend->module->cost.overheads(backend->device, overheads);
    const double rest = fmax(sums.host_ns - overheads->partition_ns * sums.syncs -
                                 overheads->transfer_ns_per_byte * sums.transfer_bytes,
                             0);
    for (uint32_t at = 0; at < program->placement_count; at++) {
        if (timings->node_ns[at] < 0) continue;
        timings->node_ns[at] = rest * tn_node_weight(&program->placements[at]) / sums.weight;
    }
}

static size_t timings_size(size_t node_count) {
    return sizeof(tn_timings) + node_count * sizeof(double);
}

static tn_status write_timings(trial* t, tn_writer* writer, tn_message* why) {
    const size_t size = timings_size(t->program->placement_count);
    tn_timings* timings = tn_region_allocate(&t->region, size);
    if (!timings) return tn_no_memory(why);
    timings->node_count = t->program->placement_count;
    summarise(t, timings);
    return writer->write(writer, timings, size, why);
}

static tn_status make_timings(void* user, tn_writer* writer, tn_message* why) {
    trial* t = user;
    tn_status status = run_trial(t, why);
    if (status == TN_OK) status = write_timings(t, writer, why);
    if (t->program) tn_program_destroy(t->program);
    tn_region_release(&t->region);
    return status;
}

/// All that the timings of backend `index` depend on; not the graph's weights or names.
static uint64_t hash_trial(const tn_program* program, uint32_t index) {
    const tn_backend* backend = program->backend_set->backends[index];
    uint64_t hash = tn_hash_word(tn_installation_hash(backend), backend->tuning_hash);
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_vertex* vertex = program->placements[at].vertex;
        const tn_node* node = &vertex->node;
        hash = tn_hash_word(hash, tn_is_on_trial(program, &program->placements[at], index));
        hash = tn_hash_word(hash, (uint64_t)node->op << 1 | node->has_clamp);
        hash = tn_hash_word(hash, (uint64_t)node->outputs[0]->dtype);
        hash = node->op == TN_OP_CUSTOM
                   ? tn_hash_bytes(hash, node->custom->name, strlen(node->custom->name))
                   : tn_hash_bytes(hash, node->desc, vertex->row->desc_size);
        for (uint32_t i = 0; i < node->input_count; i++) {
            const tn_tensor* input = node->inputs[i];
            if (!input) continue;
            hash = tn_hash_word(hash, (uint64_t)input->dtype << 1 | tn_is_constant(input));
            hash = tn_hash_bytes(hash, input->dims, input->rank * sizeof input->dims[0]);
        }
    }
    return hash;
}

static bool is_worth_timing(const tn_program* program, uint32_t index) {
    for (uint32_t at = 0; at < program->placement_count; at++) {
        if (tn_is_on_trial(program, &program->placements[at], index)) return true;
    }
    return false;
}

static tn_status fetch_timings(const tn_program* estimated, uint32_t index, tn_request* request,
                               tn_message* why) {
    tn_backend_set* backend_set = estimated->backend_set;
    tn_backend* backend = backend_set->backends[index];
    trial t = {backend_set, estimated->request, {.heap = estimated->dag.region.heap}};
    t.request.trial = index + 1;
    t.request.spaces = (tn_buffer_spaces){0};
    char tag[64];
    snprintf(tag, sizeof tag, "timings 2, %u threads, graph %llx", backend->host.host.thread_count,
             (unsigned long long)hash_trial(estimated, index));
    const tn_artifact_request wanted = {sizeof wanted, NULL, tag, strlen(tag), make_timings, &t};
    void* data = NULL;
    size_t size = 0;
    // Whoever asks for a measurement and names no folder expects a new one.
    const bool is_kept = backend_set->shared.cache_directory != NULL;
    TN_TRY(tn_fetch_artifact(backend, &wanted, is_kept, &data, &size, why));
    request->timings[index] = data;
    if (size == timings_size(estimated->placement_count)) return TN_OK;
    return tn_fail(why, TN_INVALID, "the stored timings are for another graph");
}

tn_status tn_program_create_measured(tn_backend_set* backend_set, const tn_request* request,
                                     tn_program** out_program, tn_message* why) {
    // The program that is planned on estimates holds the packed weights until the end.
    tn_program* estimated = NULL;
    TN_TRY(tn_program_create(backend_set, request, &estimated, why));
    tn_request measured = estimated->request;
    tn_status status = TN_OK;
    for (uint32_t i = 0; i < backend_set->count && status == TN_OK; i++) {
        if (is_worth_timing(estimated, i)) status = fetch_timings(estimated, i, &measured, why);
        tn_backend_blame(backend_set->backends[i], status, "cannot be measured", why);
    }
    if (status == TN_OK) status = tn_program_create(backend_set, &measured, out_program, why);
    for (uint32_t i = 0; i < backend_set->count; i++) {
        tn_heap_release(estimated->dag.region.heap, (void*)measured.timings[i]);
    }
    tn_program_destroy(estimated);
    return status;
}
