#include "blocks/weights.h"

#include <string.h>

#include "integer_kernels.h"
#include "parallel.h"

/// The narrowest forms that hold a node's scales and zero points exactly.
typedef struct survey {
    tn_dtype scale_type;
    tn_dtype zero_type;
} survey;

typedef struct packing {
    const tn_node* node;
    const cpu_block_weights* weights;
} packing;

tn_status cpu_block_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const tn_tensor* zero_points = tn_node_input(node, CPU_BLOCK_ZERO_POINTS);
    if (!tn_is_constant(node->inputs[CPU_BLOCK_CODES]) ||
        !tn_is_constant(node->inputs[CPU_BLOCK_SCALES]) ||
        (zero_points && !tn_is_constant(zero_points))) {
        return tn_decline(why, "weights are not constant");
    }
    if (!tn_tensor_count(node->inputs[CPU_BLOCK_CODES])) return tn_decline(why, "empty weights");
    if (node->inputs[CPU_BLOCK_SCALES]->dtype != TN_F32 || node->outputs[0]->dtype != TN_F32) {
        return tn_decline(why, "floats are computed as f32");
    }
    return TN_OK;
}

/// The code of zero, once signed codes have been made unsigned.
static int32_t middle_code(const tn_blocks_desc* desc) {
    return 1 << (desc->bits - 1);
}

static tn_dtype narrowest_type(const float* scales, size_t count) {
    bool is_f16 = true;
    bool is_bf16 = true;
    for (size_t i = 0; i < count && (is_f16 || is_bf16); i++) {
        is_f16 = is_f16 && tn_f16_to_f32(tn_f32_to_f16(scales[i])) == scales[i];
        is_bf16 &= !(tn_f32_bits(scales[i]) & 0xFFFF);
    }
    if (is_f16) return TN_F16;
    return is_bf16 ? TN_BF16 : TN_F32;
}

static tn_status fill_survey(void* user, void* packed, tn_message* why) {
    (void)why;
    const tn_node* node = ((const packing*)user)->node;
    const tn_tensor* scales = node->inputs[CPU_BLOCK_SCALES];
    const tn_tensor* zero_points = tn_node_input(node, CPU_BLOCK_ZERO_POINTS);
    const size_t count = (size_t)tn_tensor_count(scales);
    survey* found = packed;
    found->scale_type = narrowest_type(scales->data, count);
    const double usual = node->blocks->is_signed ? 0 : middle_code(node->blocks);
    for (size_t i = 0; zero_points && i < count && !found->zero_type; i++) {
        if (tn_get_real(zero_points, zero_points->data, i) == usual) continue;
        found->zero_type = zero_points->dtype == TN_F32 ? TN_F32 : TN_U8;
    }
    return TN_OK;
}

static size_t block_count(const cpu_block_weights* weights) {
    return cpu_divide_up(weights->depth, weights->block_size);
}

static size_t block_length(const cpu_block_weights* weights, size_t block) {
    return cpu_min(weights->block_size, weights->depth - block * weights->block_size);
}

static size_t code_bytes(const cpu_block_weights* weights, size_t runs) {
    return runs * weights->format.run * weights->format.bits / 8 * weights->width;
}

/// Where a column's block starts among the panels.
static size_t block_offset(const cpu_block_weights* weights, size_t panel, size_t block) {
    const cpu_block_format* format = &weights->format;
    return panel * format->panel_bytes +
           block * (format->header_bytes + code_bytes(weights, format->block_runs));
}

static size_t zero_points_offset(const cpu_block_weights* weights) {
    return weights->width * tn_dtype_size(weights->format.scale_type);
}

static void choose_format(cpu_block_weights* weights, const tn_blocks_desc* desc,
                          const survey* found) {
    // Runs of 32 are faster, and pad a block of this size or more by little.
    enum { LONG_BLOCK = 256 };
    const size_t size = weights->block_size;
    cpu_block_format* format = &weights->format;
    format->bits = (size_t)desc->bits;
    format->run = size >= LONG_BLOCK || cpu_round_up(size, 16) % 32 == 0 ? 32 : 16;
    format->block_runs = cpu_divide_up(size, format->run);
    const size_t blocks = block_count(weights);
    format->runs = (blocks - 1) * format->block_runs +
                   cpu_divide_up(block_length(weights, blocks - 1), format->run);
    format->scale_type = found->scale_type;
    format->zero_type = found->zero_type;
    format->header_bytes =
        zero_points_offset(weights) +
        (found->zero_type ? weights->width * tn_dtype_size(found->zero_type) : 0);
    format->panel_bytes = blocks * format->header_bytes + code_bytes(weights, format->runs);
    if (!found->zero_type || desc->is_signed) format->zero_offset = (float)middle_code(desc);
    if (found->zero_type == TN_U8 && desc->is_signed) format->zero_offset -= 128;
}

static void pack_header(const packing* job, size_t index, size_t lane, uint8_t* header) {
    const cpu_block_format* format = &job->weights->format;
    const float scale = ((const float*)job->node->inputs[CPU_BLOCK_SCALES]->data)[index];
    if (format->scale_type == TN_F32) {
        ((float*)header)[lane] = scale;
    } else {
        ((uint16_t*)header)[lane] = format->scale_type == TN_F16
                                        ? tn_f32_to_f16(scale)
                                        : (uint16_t)(tn_f32_bits(scale) >> 16);
    }
    if (!format->zero_type) return;
    const void* from = job->node->inputs[CPU_BLOCK_ZERO_POINTS]->data;
    uint8_t* to = header + zero_points_offset(job->weights);
    if (format->zero_type == TN_F32) {
        ((float*)to)[lane] = ((const float*)from)[index];
    } else {
        to[lane] = ((const uint8_t*)from)[index] ^ (job->node->blocks->is_signed ? 0x80 : 0);
    }
}

/// The `count` bits from `first` on, which are 32 at most.
static uint32_t read_bits(const uint8_t* row, size_t first, size_t count) {
    uint32_t word = 0;
    if (first % 8 == 0 && count == 32) {
        memcpy(&word, row + first / 8, sizeof word);
        return word;
    }
    for (size_t bit = 0; bit < count; bit += 2) {
        word |= (uint32_t)(row[(first + bit) / 8] >> (first + bit) % 8 & 3) << bit;
    }
    return word;
}

static void pack_column(const packing* job, size_t column, uint8_t* packed) {
    const cpu_block_weights* weights = job->weights;
    const tn_blocks_desc* desc = job->node->blocks;
    const tn_tensor* codes = job->node->inputs[CPU_BLOCK_CODES];
    const uint8_t* row = (const uint8_t*)codes->data + column * (size_t)codes->dims[1];
    const size_t bits = weights->format.bits;
    const uint32_t signs = UINT32_MAX / ((1U << bits) - 1) * (uint32_t)middle_code(desc);
    const uint32_t flip = desc->is_signed ? signs : 0;
    const size_t blocks = block_count(weights);
    const size_t panel = column / weights->width;
    const size_t lane = column % weights->width;
    for (size_t block = 0; block < blocks; block++) {
        uint8_t* header = packed + block_offset(weights, panel, block);
        pack_header(job, column * blocks + block, lane, header);
        uint32_t* word = (uint32_t*)(header + weights->format.header_bytes) + lane;
        const size_t first = block * weights->block_size * bits;
        const size_t end = first + block_length(weights, block) * bits;
        for (size_t bit = first; bit < end; bit += 32, word += weights->width) {
            *word = read_bits(row, bit, cpu_min(32, end - bit)) ^ flip;
        }
    }
}

static tn_status fill_panels(void* user, void* packed, tn_message* why) {
    (void)why;
    const packing* job = user;
    for (size_t column = 0; column < job->weights->columns; column++) {
        pack_column(job, column, packed);
    }
    return TN_OK;
}

/// The size of the panels depends on the data, which only a `fill` may read. So there are two.
tn_status cpu_block_weights_pack(tn_device* device, const tn_node* node,
                                 cpu_block_weights* out_weights, tn_message* why) {
    const tn_host* host = device->host;
    const tn_blocks_desc* desc = node->blocks;
    *out_weights = (cpu_block_weights){
        .columns = (size_t)node->inputs[CPU_BLOCK_CODES]->dims[0],
        .depth = (size_t)desc->depth,
        .block_size = cpu_min((size_t)desc->block_size, (size_t)desc->depth),
        .width = cpu_level_of(device)->integer->blocks->columns,
    };
    const tn_tensor* sources[] = {node->inputs[CPU_BLOCK_SCALES],
                                  tn_node_input(node, CPU_BLOCK_ZERO_POINTS),
                                  node->inputs[CPU_BLOCK_CODES]};
    const int32_t tag[] = {TN_OP_BLOCK_MATMUL, desc->bits, desc->block_size, desc->depth,
                           desc->is_signed != 0};
    packing job = {node, out_weights};
    tn_pack_request request = {
        .struct_size = sizeof request,
        .source_count = TN_COUNT(sources) - 1,
        .sources = sources,
        .tag = tag,
        .tag_size = sizeof tag,
        .bytes = sizeof(survey),
        .fill = fill_survey,
        .user = &job,
    };
    const void* packed = NULL;
    TN_TRY(host->pack(host, &request, &packed, why));
    choose_format(out_weights, desc, packed);
    request.source_count = TN_COUNT(sources);
    request.bytes =
        cpu_divide_up(out_weights->columns, out_weights->width) * out_weights->format.panel_bytes;
    request.fill = fill_panels;
    TN_TRY(host->pack(host, &request, &packed, why));
    out_weights->panels = packed;
    return TN_OK;
}

void cpu_block_weights_read(const cpu_block_weights* weights, size_t column, float* out_values) {
    const cpu_block_format* format = &weights->format;
    const size_t bits = format->bits;
    const size_t lane = column % weights->width;
    for (size_t block = 0; block < block_count(weights); block++) {
        const uint8_t* header =
            weights->panels + block_offset(weights, column / weights->width, block);
        const float scale = tn_get_float(format->scale_type, header, lane);
        const uint8_t* zero_points = header + zero_points_offset(weights);
        float zero_point = 0;
        if (format->zero_type == TN_U8) zero_point = zero_points[lane];
        if (format->zero_type == TN_F32) zero_point = ((const float*)zero_points)[lane];
        const uint32_t* words = (const uint32_t*)(header + format->header_bytes) + lane;
        const size_t end = block_length(weights, block) * bits;
        for (size_t bit = 0; bit < end; bit += bits) {
            const uint32_t code = words[bit / 32 * weights->width] >> bit % 32 & ((1U << bits) - 1);
            *out_values++ = ((float)code - format->zero_offset - zero_point) * scale;
        }
    }
}
