/// The check of the extension for an application's device buffers.
#include <sys/mman.h>
#include <unistd.h>

#include "checks.h"
#include "compare.h"

enum { FILE_OFFSET = 4096, MOST_OPERANDS = DRAFT_MAX_TENSORS + DRAFT_MAX_OUTPUTS };

/// One run with every operand in a buffer of one kind.
typedef struct buffered_run {
    rig* rig;
    tn_buffer_kind kind;
    /// Of a model whose output is its input. It has its own device, which must see the same bytes.
    tn_context* copier;
    tn_device_buffer* buffers[MOST_OPERANDS];
    int files[MOST_OPERANDS];  ///< Memfds, which stand in for dma-bufs.
    uint32_t count;
} buffered_run;

static void emit_copy(tn_source* source, tn_builder* builder) {
    (void)source;
    builder->output(builder, 0, builder->input(builder, 0));
}

static tn_status open_copier(buffered_run* self, tn_message* why) {
    static const tn_tensor bytes = {sizeof bytes, TN_U8, 1, .dims = {-1}};
    static const tn_tensor* const operands[] = {&bytes};
    static tn_source source = {sizeof source,    1, 1, .inputs = operands, .outputs = operands,
                               .emit = emit_copy};
    tn_model* model = NULL;
    tn_compiled* compiled = NULL;
    tn_status status = tn_model_create(self->rig->runtime, &source, &model, why);
    if (status == TN_OK) status = tn_compile(model, &self->rig->options, &compiled, why);
    if (status == TN_OK) status = tn_context_create(compiled, &self->copier, why);
    tn_compiled_release(compiled);
    tn_model_release(model);
    return status;
}

/// Copies `host` to or from buffer `index`.
static tn_status copy(const buffered_run* self, uint32_t index, const fenced* host, bool to_buffer,
                      tn_message* why) {
    if (self->kind == TN_BUFFER_DMA_BUF) {
        const int file = self->files[index];
        const ssize_t done = to_buffer ? pwrite(file, host->data, host->bytes, FILE_OFFSET)
                                       : pread(file, host->data, host->bytes, FILE_OFFSET);
        if (done != (ssize_t)host->bytes) give_up("cannot use shared memory");
        return TN_OK;
    }
    tn_tensor bytes = tn_tensor_of(TN_U8, 1, (int64_t[]){(int64_t)host->bytes});
    bytes.data = host->data;
    if (to_buffer) {
        TN_TRY(tn_context_set_input(self->copier, 0, &bytes, why));
        TN_TRY(tn_context_set_output_buffer(self->copier, 0, self->buffers[index], why));
    } else {
        TN_TRY(tn_context_set_input_buffer(self->copier, 0, &bytes, self->buffers[index], why));
        TN_TRY(tn_context_set_output(self->copier, 0, host->data, host->bytes, why));
    }
    return tn_context_run(self->copier, why);
}

static tn_status add_buffer(buffered_run* self, size_t bytes, tn_message* why) {
    // It has room for any over-read.
    tn_buffer_desc desc = {sizeof desc, self->kind, (bytes / 256 + 2) * 256,
                           .device = direct_chosen_device(self->rig), .fd = -1};
    if (self->kind == TN_BUFFER_DMA_BUF) {
        desc.offset = FILE_OFFSET;
        desc.fd = memfd_create("tenon-conform", MFD_CLOEXEC);
        if (desc.fd < 0 || ftruncate(desc.fd, (off_t)(desc.offset + desc.bytes)) != 0)
            give_up("cannot make shared memory");
    }
    self->files[self->count] = desc.fd;
    return tn_device_buffer_create(self->rig->runtime, self->rig->plugin.id, &desc,
                                   &self->buffers[self->count++], why);
}

static void release_buffers(buffered_run* self) {
    for (; self->count; self->count--) {
        tn_device_buffer_release(self->buffers[self->count - 1]);
        if (self->files[self->count - 1] >= 0) close(self->files[self->count - 1]);
    }
}

static const fenced* operand_of(const attempt* run, uint32_t index) {
    const uint32_t inputs = run->trial->source.input_count;
    return index < inputs ? run->inputs[index] : run->outputs[index - inputs];
}

/// Leaves what the buffers hold afterwards in the attempt's operands.
static tn_status run_in_buffers(const buffered_run* self, const attempt* run, tn_message* why) {
    const uint32_t inputs = run->trial->source.input_count;
    for (uint32_t i = 0; i < self->count; i++) {
        if (i < inputs) {
            TN_TRY(tn_context_set_input_buffer(run->context, i, run->answer->trial.inputs[i],
                                               self->buffers[i], why));
        } else {
            poison_output(tn_context_output(run->answer->context, i - inputs),
                          operand_of(run, i)->data);
            TN_TRY(tn_context_set_output_buffer(run->context, i - inputs, self->buffers[i], why));
        }
        TN_TRY(copy(self, i, operand_of(run, i), true, why));
    }
    TN_TRY(tn_context_run(run->context, why));
    for (uint32_t i = 0; i < self->count; i++)
        TN_TRY(copy(self, i, operand_of(run, i), false, why));
    return TN_OK;
}

/// False if the driver does not take this kind of buffer. It may well refuse a memfd.
static bool try_kind(buffered_run* self, fixture* setup, case_result* result) {
    const tn_source* source = &setup->compiled.source;
    tn_message why;
    tn_status status = TN_OK;
    // The second round has other buffers and other values.
    for (int round = 0; round < 2 && status == TN_OK && result->outcome != OUTCOME_FAILED;
         round++) {
        attempt_refill(&setup->first, &setup->answers[round]);
        while (status == TN_OK && self->count < source->input_count + source->output_count)
            status = add_buffer(self, operand_of(&setup->first, self->count)->bytes, &why);
        if (status == TN_OK) {
            if (expect_ok(run_in_buffers(self, &setup->first, &why), "a run", &why, result))
                attempt_judge(&setup->first, result);
        } else if (self->kind == TN_BUFFER_NEW && status != TN_UNSUPPORTED) {
            expect_ok(status, "making a buffer", &why, result);
        }
        release_buffers(self);
        if (result->outcome != OUTCOME_FAILED) continue;
        result_explain(result, "with its operands in %s%s",
                       self->kind == TN_BUFFER_NEW ? "new device buffers" : "dma-bufs",
                       round ? " that replaced others" : "");
    }
    return status == TN_OK;
}

static bool try_sample(buffered_run* self, const test_case* sample, case_result* result) {
    fixture setup;
    bool applies = false;
    if (fixture_open(&setup, self->rig, sample, &self->rig->options, result)) {
        for (self->kind = TN_BUFFER_NEW; self->kind <= TN_BUFFER_DMA_BUF; self->kind++)
            applies |= try_kind(self, &setup, result);
    }
    fixture_close(&setup);
    return applies;
}

void check_device_buffers(rig* owner, case_result* result) {
    static const char* const samples[] = {"convolution2d/*", "elementwise_binary/*",
                                          "fully_connected/*", "reshape/*"};
    if (!offers_extension(owner, TN_EXTENSION_DEVICE_BUFFERS, result)) return;
    buffered_run run = {owner};
    tn_message why;
    bool applies = false;
    expect_ok(open_copier(&run, &why), "compiling a model without nodes", &why, result);
    for (size_t i = 0; i < TN_COUNT(samples) && result->outcome == OUTCOME_PASSED; i++) {
        const test_case* sample = choose_sample(owner, samples[i], result);
        if (sample) applies |= try_sample(&run, sample, result);
    }
    tn_context_release(run.copier);
    if (!applies && result->outcome == OUTCOME_PASSED) result->outcome = OUTCOME_OMITTED;
}
