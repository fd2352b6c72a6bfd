/// A backend that adds a constant row to each row of a matrix, and takes new numbers of rows. From
/// `MANY_ROWS` on it wants the constant packed in another layout. It logs its process id as it
/// creates a workload. With ELASTIC_OLD, it knows only ABI 1.0.
#include <stdlib.h>
#include <tenon/kit.h>
#include <unistd.h>

enum { MANY_ROWS = 8 };

typedef struct adder {
    tn_kit_workload base;
    const tn_node* node;
    int64_t rows;
    bool is_reversed;
    const float* row;
} adder;

static int64_t place_of(const adder* self, int64_t column) {
    return self->is_reversed ? tn_tensor_count(self->node->inputs[1]) - 1 - column : column;
}

static tn_status fill(void* user, void* packed, tn_message* why) {
    const adder* self = user;
    const tn_tensor* row = self->node->inputs[1];
    if (!row->data) return tn_fail(why, TN_DEVICE_ERROR, "the constant has no data in fill");
    for (int64_t i = 0; i < tn_tensor_count(row); i++) {
        ((float*)packed)[place_of(self, i)] = ((const float*)row->data)[i];
    }
    return TN_OK;
}

static tn_status take_sizes(adder* self, tn_message* why) {
    self->rows = self->node->outputs[0]->dims[0];
    self->is_reversed = self->rows >= MANY_ROWS;
    const tn_pack_request request = {sizeof request,
                                     1,
                                     &self->node->inputs[1],
                                     &self->is_reversed,
                                     sizeof self->is_reversed,
                                     tn_tensor_bytes(self->node->inputs[1]),
                                     fill,
                                     .user = self};
    return self->base.host->pack(self->base.host, &request, (const void**)&self->row, why);
}

static tn_status resize(tn_workload* base, tn_message* why) {
    adder* self = (adder*)base;
    if (self->node->inputs[1]->data)
        return tn_fail(why, TN_DEVICE_ERROR, "the constant came again");
    return take_sizes(self, why);
}

static tn_status execute(const tn_workload* base, const tn_execution* execution, tn_message* why) {
    (void)why;
    const adder* self = (const adder*)base;
    const int64_t columns = tn_tensor_count(self->node->inputs[1]);
    const float* x = execution->inputs[0]->data;
    float* y = execution->outputs[0]->data;
    for (int64_t i = 0; i < self->rows * columns; i++)
        y[i] = x[i] + self->row[place_of(self, i % columns)];
    return TN_OK;
}

static const char* name(const tn_workload* base) {
    return ((const adder*)base)->is_reversed ? "add_many_rows" : "add_few";
}

static void requirements(const tn_workload* base, tn_requirements* out_requirements) {
    (void)base;
    out_requirements->packed_inputs = 1 << 1;
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, execute,      tn_kit_workload_destroy,
                                        name,          requirements, .resize = resize};
    adder* self = tn_kit_workload_new(device, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    char text[32];
    snprintf(text, sizeof text, "process %d", getpid());
    device->host->log(device->host, TN_LOG_DETAIL, text);
    self->node = node;
    const tn_status status = take_sizes(self, why);
    if (status == TN_OK) {
        *out_workload = &self->base.base;
    } else {
        tn_kit_workload_destroy(&self->base.base);
    }
    return status;
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (node->op != TN_OP_BINARY || node->binary->kind != TN_BINARY_ADD ||
        !tn_is_constant(node->inputs[1])) {
        return tn_decline(why, "it only adds a constant");
    }
    return TN_OK;
}

const tn_plugin* tn_plugin_entry(void) {
    static tn_plugin plugin = {TN_PLUGIN_HEADER, .id = "elastic", .supports = supports,
                               .create_workload = create};
    plugin.known_minor = !getenv("ELASTIC_OLD");
    return &plugin;
}
