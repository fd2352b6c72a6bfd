// The depthwise convolution. Each input line is widened once, with its padding and without its zero
// point, into a ring of the lines that a window spans. The kernel then has no special cases.
#include <string.h>

#include "integer/layer.h"

/// Channels are done in slices, so that the lines which a window reads stay in L1; but a slice
/// fills at least a cache line of the input.
#define RING_BYTES (24 << 10)
#define MIN_SLICE 64
/// Windows that span more input than this, for each input element, mostly read padding.
#define MAX_SPREAD 16
#define BLOCK_LINES 128

typedef struct ring {
    int64_t* held;  ///< The line in each slot, counting on through the padded batch.
    const int16_t** taps;
    int16_t* lines;
    size_t line_size;
    size_t channel;
    size_t channels;
} ring;

static size_t tap_pairs(const cpu_integer_layer* layer) {
    return cpu_divide_up(layer->layout.depth, 2);
}

static size_t index_bytes(const cpu_integer_layer* layer) {
    return cpu_round_up(
        layer->depthwise.lines * sizeof(int64_t) + 2 * tap_pairs(layer) * sizeof(void*), 64);
}

static size_t line_size(const cpu_integer_layer* layer, size_t channels) {
    return cpu_round_up(layer->depthwise.width * channels + CPU_MAX_COLUMNS, 32);
}

/// With a channel multiplier, each input is repeated for the outputs that read it.
static void centre_repeated(const cpu_patch* line, int32_t zero_point, size_t multiplier,
                            size_t first, int16_t* to) {
    for (size_t pixel = 0; pixel < line->length; pixel++) {
        const uint8_t* x = line->x + pixel * line->pixel_step + first / multiplier;
        size_t run = multiplier - first % multiplier;
        for (size_t done = 0; done < line->channels; x++, run = multiplier) {
            const int16_t value = (int16_t)((*x ^ line->flip) - zero_point);
            for (const size_t end = cpu_min(done + run, line->channels); done < end; done++) {
                *to++ = value;
            }
        }
    }
}

static void load_line(const cpu_integer_job* job, const ring* self, int64_t image, int64_t row,
                      int16_t* to) {
    const cpu_integer_layer* layer = job->layer;
    const cpu_window* window = &layer->window;
    const size_t width = layer->depthwise.width;
    const size_t pixel_bytes = self->channels * sizeof *to;
    if (row < 0 || row >= window->y.input) {
        memset(to, 0, width * pixel_bytes);
        return;
    }
    const size_t before = cpu_min((size_t)window->x.pad, width);
    cpu_patch line = {
        .x = job->x + (size_t)((image * window->y.input + row) * window->x.input) * job->x_stride,
        .length = cpu_min((size_t)window->x.input, width - before),
        .pixel_step = job->x_stride,
        .channels = self->channels,
        .flip = layer->x_codes.flip,
    };
    memset(to, 0, before * pixel_bytes);
    to += before * self->channels;
    const size_t inputs = (size_t)layer->node->inputs[0]->dims[3];
    if (layer->layout.columns == inputs) {
        line.x += self->channel;
        layer->kernels->centre(&line, layer->x_codes.zero_point, to, self->channels);
    } else {
        centre_repeated(&line, layer->x_codes.zero_point, layer->layout.columns / inputs,
                        self->channel, to);
    }
    memset(to + line.length * self->channels, 0, (width - before - line.length) * pixel_bytes);
}

/// Brings in the lines that output line `index` reads, and points the taps at them.
static void advance(const cpu_integer_job* job, ring* self, size_t index) {
    const cpu_window_axis* y = &job->layer->window.y;
    const cpu_window_axis* x = &job->layer->window.x;
    const int64_t lines = (int64_t)job->layer->depthwise.lines;
    const int64_t image = (int64_t)index / y->output;
    const int64_t height = (y->output - 1) * y->stride + lines;
    int64_t row = (int64_t)index % y->output * y->stride;
    const int16_t** tap = self->taps;
    for (int64_t down = 0; down < y->kernel; down++, row += y->dilation) {
        const int64_t slot = row % lines;
        int16_t* line = self->lines + (size_t)slot * self->line_size;
        if (self->held[slot] != image * height + row) {
            self->held[slot] = image * height + row;
            load_line(job, self, image, row - y->pad, line);
        }
        for (int64_t across = 0; across < x->kernel; across++) {
            *tap++ = line + (size_t)(across * x->dilation) * self->channels;
        }
    }
    // An odd tap's partner has weights of 0.
    if (job->layer->layout.depth % 2) *tap = tap[-1];
}

/// With a stride of 1 and no gaps in the output, the pixels that fill a block count as one.
static void convolve_line(const cpu_integer_layer* layer, const ring* self,
                          const cpu_integer_depthwise_call* line) {
    const cpu_integer_kernels* kernels = layer->kernels;
    if (layer->layout.repeats == 1 || line->x_step != line->channels ||
        line->y_stride != line->channels) {
        kernels->depthwise(line);
        return;
    }
    const size_t count = line->pixels * line->channels;
    cpu_integer_depthwise_call call = *line;
    call.pixels = count / kernels->columns;
    call.channels = call.x_step = call.y_stride = kernels->columns;
    kernels->depthwise(&call);

    const size_t done = call.pixels * kernels->columns;
    if (done == count) return;
    for (size_t tap = 0; tap < 2 * call.tap_pairs; tap++) self->taps[tap] += done;
    call.pixels = 1;
    call.channels = count - done;
    call.y += done;
    kernels->depthwise(&call);
}

static void convolve_slice(const cpu_integer_job* job, const cpu_block* block, size_t channel,
                           size_t channels) {
    const cpu_integer_layer* layer = job->layer;
    char* scratch = cpu_integer_scratch(job, block);
    ring lines = {
        .held = (int64_t*)scratch,
        .taps = (const int16_t**)(scratch + layer->depthwise.lines * sizeof(int64_t)),
        .lines = (int16_t*)(scratch + index_bytes(layer)),
        .line_size = line_size(layer, channels),
        .channel = channel,
        .channels = channels,
    };
    memset(lines.held, -1, layer->depthwise.lines * sizeof *lines.held);
    cpu_integer_depthwise_call call = {
        .pixels = (size_t)layer->window.x.output,
        .channels = channels,
        .tap_pairs = tap_pairs(layer),
        .taps = lines.taps,
        .x_step = (size_t)layer->window.x.stride * channels,
        .blocks = job->packed + channel / layer->kernels->columns * layer->layout.block_bytes,
        .block_bytes = layer->layout.block_bytes,
        .y_stride = job->y_stride,
        .codes = layer->y_codes,
    };
    for (size_t row = block->row; row < block->row + block->rows; row++) {
        advance(job, &lines, row);
        call.y = job->y + row * call.pixels * job->y_stride + channel;
        convolve_line(layer, &lines, &call);
        cpu_integer_follow(job, row * call.pixels, call.pixels, channel, channels);
    }
}

static void convolve_block(const void* user, const cpu_block* block) {
    const cpu_integer_job* job = user;
    const size_t slice = job->layer->depthwise.slice;
    for (size_t panel = block->panel; panel < block->panel_end; panel++) {
        const size_t channel = panel * slice;
        convolve_slice(job, block, channel, cpu_min(slice, job->layer->layout.columns - channel));
    }
}

/// The input positions that `outputs` neighbouring windows span.
static int64_t span_of(const cpu_window_axis* axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

static bool is_compact(const cpu_window_axis* axis) {
    return span_of(axis, axis->output) / MAX_SPREAD <= axis->input;
}

bool cpu_is_integer_depthwise(const tn_node* node) {
    if (node->op != TN_OP_DEPTHWISE_CONV2D && node->op != TN_OP_CONV2D) return false;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* y = node->outputs[0];
    const cpu_window window = cpu_window_of(node->conv, x, node->inputs[1], y);
    return (node->op == TN_OP_DEPTHWISE_CONV2D || node->conv->groups == x->dims[3]) &&
           x->dims[3] > 1 && cpu_is_bytes(y) && is_compact(&window.y) && is_compact(&window.x);
}

void cpu_plan_integer_depthwise(cpu_integer_layer* layer, uint32_t threads) {
    const tn_node* node = layer->node;
    const tn_tensor* y = node->outputs[0];
    const cpu_integer_kernels* kernels = layer->kernels;
    const bool taps_outermost = node->op == TN_OP_DEPTHWISE_CONV2D;
    layer->window = cpu_window_of(node->conv, node->inputs[0], node->inputs[1], y);
    const size_t channels = (size_t)y->dims[3];
    cpu_filter_layout* layout = &layer->layout;
    layout->is_depthwise = true;
    layout->groups = 1;
    layout->columns = channels;
    layout->repeats = kernels->columns % channels ? 1 : kernels->columns / channels;
    layout->depth = cpu_window_taps(&layer->window);
    layout->column_stride = taps_outermost ? 1 : layout->depth;
    layout->depth_stride = taps_outermost ? channels : 1;
    layout->block_bytes = cpu_round_up(
        kernels->header_bytes + 2 * tap_pairs(layer) * kernels->columns * sizeof(int16_t), 64);

    layer->depthwise.width = (size_t)span_of(&layer->window.x, layer->window.x.output);
    layer->depthwise.lines = (size_t)span_of(&layer->window.y, 1);
    const size_t channel_bytes =
        (size_t)layer->window.y.kernel * layer->depthwise.width * sizeof(int16_t) +
        layout->block_bytes / kernels->columns;
    const size_t slices = cpu_max(1, channels / cpu_max(MIN_SLICE, RING_BYTES / channel_bytes));
    const size_t slice =
        cpu_min(channels, cpu_round_up(cpu_divide_up(channels, slices), MIN_SLICE));
    layer->depthwise.slice = slice;
    layer->thread_bytes =
        index_bytes(layer) + layer->depthwise.lines * line_size(layer, slice) * sizeof(int16_t);
    layer->tiling = (cpu_tiling){
        .rows = (size_t)(y->dims[0] * y->dims[1]),
        .panels = cpu_divide_up(channels, slice),
        .row_multiple = 1,
        .block_rows = BLOCK_LINES,
    };
    // Threads that split the channels read lines that another has just written.
    const double outputs = (double)tn_tensor_count(y);
    cpu_tiling_share(&layer->tiling, threads, outputs * (double)(layout->depth + 4) / 12,
                     outputs / 2, (double)cpu_filters_bytes(layer) / 10);
    layer->task = convolve_block;
    layer->base.name = kernels->depthwise_name;
}
