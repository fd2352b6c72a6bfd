#include "integer/layer.h"

void cpu_integer_follow(const cpu_integer_job* job, size_t row, size_t rows, size_t channel,
                        size_t channels) {
    const cpu_integer_layer* layer = job->layer;
    if (!layer->follower.map) return;
    const tn_binding* other = job->execution->inputs[layer->other_input];
    const size_t other_stride = (size_t)other->row_stride;
    const bool gapless = other_stride == channels && job->y_stride == channels;
    cpu_map_tile tile = {
        .rows = gapless ? 1 : rows,
        .count = gapless ? rows * channels : channels,
        .output = job->y + row * job->y_stride + channel,
        .output_stride = (ptrdiff_t)job->y_stride,
    };
    tile.inputs[layer->follower_side] = (cpu_map_input){tile.output, tile.output_stride};
    tile.inputs[!layer->follower_side] = (cpu_map_input){
        (const uint8_t*)other->data + row * other_stride + channel, (ptrdiff_t)other_stride};
    layer->follower.map(&tile, &layer->follower.params);
}
