/// Usage: fuzz-graph-seeds DIRECTORY
///
/// Writes small cases of the conformance suite as seeds, into the folders graph, reproducer and
/// plan of DIRECTORY.
#include <limits.h>
#include <stdlib.h>

#include "conformance/catalogue.h"
#include "conformance/draft.h"
#include "conformance/reproducer/reproducer.h"
#include "files/writing.h"
#include "models.h"
#include "plan/document.h"

enum { LARGEST_SEED = 6000, SEEDS_PER_PLAN = 40 };

typedef struct seed {
    tn_source source;
    draft* draft;
    const tn_tensor* inputs[DRAFT_MAX_TENSORS];
    const tn_tensor* outputs[DRAFT_MAX_OUTPUTS];
} seed;

/// It fails for a graph that is too large to be a good seed.
typedef struct graph_bytes {
    tn_writer writer;
    size_t size;
    uint8_t data[LARGEST_SEED];
} graph_bytes;

static tn_status append(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    graph_bytes* bytes = (graph_bytes*)writer;
    if (size > sizeof bytes->data - bytes->size) return tn_decline(why, "too large");
    if (size) memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    return TN_OK;
}

static void emit(tn_source* source, tn_builder* builder) {
    const draft* d = ((const seed*)source)->draft;
    const void* data[DRAFT_MAX_TENSORS];
    for (uint32_t id = 0; id < d->tensor_count; id++) data[id] = d->tensors[id].data;
    draft_replay(d, data, builder);
}

static void add_once(const tn_tensor** list, uint32_t* count, const tn_tensor* tensor) {
    for (uint32_t i = 0; i < *count; i++) {
        if (list[i] == tensor) return;
    }
    list[(*count)++] = tensor;
}

/// The outputs are those of the last node.
static tn_status serialise(const tn_plan* plan, graph_bytes* bytes) {
    const tn_node* nodes[DRAFT_MAX_NODES];
    const tn_tensor* inputs[DRAFT_MAX_TENSORS];
    if (plan->node_count == 0 || plan->node_count > DRAFT_MAX_NODES) return TN_UNSUPPORTED;
    const tn_node* last = plan->nodes[plan->node_count - 1]->node;
    tn_graph graph = {sizeof graph,       plan->node_count, nodes,         0,
                      last->output_count, inputs,           last->outputs, plan->tensor_id_limit};
    for (uint32_t i = 0; i < plan->source_count; i++)
        add_once(inputs, &graph.input_count, plan->sources[i]);
    for (uint32_t at = 0; at < plan->node_count; at++) {
        nodes[at] = plan->nodes[at]->node;
        for (uint32_t i = 0; i < nodes[at]->input_count; i++) {
            const tn_tensor* input = nodes[at]->inputs[i];
            if (input && tn_is_constant(input)) add_once(inputs, &graph.input_count, input);
        }
    }
    return tn_graph_serialise(fuzz_runtime(), &graph, &bytes->writer, NULL);
}

static FILE* create(const char* directory, const char* target, const seed* self) {
    char path[PATH_MAX];
    const int folder_length = snprintf(path, sizeof path, "%s/%s/", directory, target);
    FUZZ_REQUIRE(directory_create(path, NULL) == TN_OK);
    snprintf(path + folder_length, sizeof path - (size_t)folder_length, "%s",
             self->draft->test->name);
    *strchr(path + folder_length, '/') = '-';
    FILE* stream = fopen(path, "w+b");
    FUZZ_REQUIRE(stream);
    return stream;
}

/// The last byte, 0, has the graph target use its defaults.
static void write_graph(FILE* stream, const graph_bytes* bytes) {
    fwrite(bytes->data, 1, bytes->size, stream);
    fputc(0, stream);
    FUZZ_REQUIRE(fclose(stream) == 0);
}

/// The last byte, 0, has the reproducer target put the checksum right.
static void write_reproducer(FILE* stream, const seed* self, const graph_bytes* bytes) {
    byte_span inputs[DRAFT_MAX_TENSORS];
    for (uint32_t i = 0; i < self->source.input_count; i++)
        inputs[i] = (byte_span){self->inputs[i]->data, tn_tensor_bytes(self->inputs[i])};
    const reproducer contents = {"ref", .threads = 1, .input_count = self->source.input_count,
                                 .graph = {bytes->data, bytes->size}, .inputs = inputs};
    reproducer_write(&contents, stream);
    fseek(stream, -1, SEEK_END);
    fputc(0, stream);
    FUZZ_REQUIRE(fclose(stream) == 0);
}

static void write_plan(FILE* stream, const tn_plan* plan) {
    json_t* document = plan_document(plan, &(tn_model_info){0});
    json_dumpf(document, stream, JSON_COMPACT);
    json_decref(document);
    FUZZ_REQUIRE(fclose(stream) == 0);
}

/// Returns how many bytes its inputs take.
static size_t declare(seed* self) {
    const draft* d = self->draft;
    self->source = (tn_source){
        sizeof self->source, 0, d->output_count, 0, self->inputs, self->outputs, NULL, emit};
    size_t bytes = 0;
    for (uint32_t id = 0; id < d->tensor_count; id++) {
        if (d->roles[id] != ROLE_INPUT) continue;
        self->inputs[self->source.input_count++] = &d->tensors[id];
        bytes += tn_tensor_bytes(&d->tensors[id]);
    }
    for (uint32_t i = 0; i < d->output_count; i++) self->outputs[i] = d->outputs[i];
    return bytes;
}

/// False if the case is too large.
static bool write_seeds(const char* directory, const test_case* test, bool with_plan) {
    seed self = {.draft = draft_create(test, 1, 0)};
    const tn_compile_options options = {sizeof options, TN_COMPILE_NO_REWRITES, 0, 1,
                                        fuzz_host_backend()};
    tn_model* model = NULL;
    tn_compiled* compiled = NULL;
    tn_context* context = NULL;
    const tn_plan* plan = NULL;
    graph_bytes bytes = {{sizeof bytes.writer, append}};
    const bool suits = declare(&self) <= LARGEST_SEED &&
                       tn_model_create(fuzz_runtime(), &self.source, &model, NULL) == TN_OK &&
                       tn_compile(model, &options, &compiled, NULL) == TN_OK &&
                       tn_context_create(compiled, &context, NULL) == TN_OK &&
                       tn_context_plan(context, &plan, NULL) == TN_OK && fuzz_is_brief(plan) &&
                       serialise(plan, &bytes) == TN_OK;
    if (suits) {
        write_graph(create(directory, "graph", &self), &bytes);
        write_reproducer(create(directory, "reproducer", &self), &self, &bytes);
        if (with_plan) write_plan(create(directory, "plan", &self), plan);
    }
    tn_context_release(context);
    tn_compiled_release(compiled);
    tn_model_release(model);
    draft_destroy(self.draft);
    return suits;
}

/// Of each family, the first case that suits, in the types that have kernels of their own.
int main(int argc, char** argv) {
    catalogue all;
    FUZZ_REQUIRE(argc == 2 && catalogue_create(LEVEL_QUICK, &all, NULL) == TN_OK);
    const test_case* written = NULL;
    uint32_t count = 0;
    for (const test_case* test = all.cases; test->family; test++) {
        const bool has_family = written && written->family == test->family;
        if (test->edge || (has_family && written->type == test->type)) continue;
        if (has_family && !case_type_in(test->type, F32 | QI8 | QI8C | I32)) continue;
        if (!write_seeds(argv[1], test, count % SEEDS_PER_PLAN == 0)) continue;
        written = test;
        count++;
    }
    free(all.cases);
    return 0;
}
