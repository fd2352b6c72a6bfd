// Runs a program over tiles that are small enough for its temporaries to stay in the L1 cache.
#include <string.h>

#include "copy.h"
#include "elementwise/program.h"

/// Elements per tile. With floats, three operands and three temporaries take 24 KiB.
#define TILE 1024
/// A lone map has no temporaries, and tiles only to share its work out.
#define LONE_TILE 4096

/// Rows shorter than this do not fill a vector. An input that is not one run of them is copied into
/// one, so that the maps see a single long row.
#define NARROW 8
/// Up to this length, that also pays for an input whose rows are all the same, as it is done once.
#define SHORT 48

/// The loops over the output. The last two axes are a tile's rows and columns.
typedef struct tiling {
    cpu_axes axes;
    cpu_axes grid;  ///< The same axes, counted in tiles.
    size_t rows;
    size_t columns;
    size_t count;
} tiling;

typedef struct operand {
    int64_t channels;  ///< Its row stride when it is dense.
    const tn_tensor* tensor;
    size_t staging;  ///< Its offset in a thread's scratch, if it is copied there; or NOT_STAGED.
} operand;

#define NOT_STAGED SIZE_MAX

typedef struct program_workload {
    cpu_workload base;
    size_t row_length;  ///< Not 0: it is one map on one row this long, and has no tiling.
    uint64_t repeats;   ///< The inputs that are one element for that whole row.
    size_t instruction_count;
    size_t input_count;
    size_t operand_count;
    size_t temporaries;
    size_t temporary_bytes;
    size_t thread_bytes;  ///< Of scratch.
    cpu_instruction* instructions;
    operand* operands;
    size_t zoom_count;
    const tn_node** zooms;
    cpu_strides* strides;  ///< These two hold while every operand is dense.
    tiling tiling;
} program_workload;

typedef struct job {
    const program_workload* self;
    const tn_execution* execution;
    const tiling* tiling;
    const cpu_strides* strides;
} job;

static const tn_binding* binding_of(const tn_execution* execution, size_t index) {
    return index < execution->input_count ? execution->inputs[index]
                                          : execution->outputs[index - execution->input_count];
}

/// An input that is smaller than the picture along an axis, but not of size 1, is zoomed: each of
/// its pixels stands for a block. The loops [N, H, W, C] then become [N, H / down, down, across,
/// W / across, C], along which that too is a broadcast.
static void split_for_zoom(const program_workload* self, cpu_axes* axes, cpu_strides* strides) {
    size_t down = 1;
    size_t across = 1;
    uint64_t zoomed = 0;
    for (size_t i = 0; i < self->operand_count && axes->rank == 4; i++) {
        const tn_tensor* x = self->operands[i].tensor;
        if (x->rank != 4) continue;
        const size_t height = (size_t)x->dims[1];
        const size_t width = (size_t)x->dims[2];
        if ((height == 1 || height == axes->dims[1]) && (width == 1 || width == axes->dims[2]))
            continue;
        zoomed |= UINT64_C(1) << i;
        down = axes->dims[1] / height;
        across = axes->dims[2] / width;
    }
    if (!zoomed) return;
    *axes = (cpu_axes){
        6,
        {axes->dims[0], axes->dims[1] / down, down, across, axes->dims[2] / across, axes->dims[3]}};
    for (size_t i = 0; i < self->operand_count; i++) {
        const cpu_strides was = strides[i];
        const ptrdiff_t* at = was.at;
        strides[i] = zoomed >> i & 1 ? (cpu_strides){{at[0], at[1], 0, 0, at[2], at[3]}}
                                     : (cpu_strides){{at[0], at[1] * (ptrdiff_t)down, at[1], at[2],
                                                      at[2] * (ptrdiff_t)across, at[3]}};
    }
}

/// Without an `execution`, every operand is dense. With one, rows have gaps between them, so the
/// last axis stays as it is.
static void plan_tiles(const program_workload* self, const tn_execution* execution, tiling* out,
                       cpu_strides* strides) {
    const size_t count = self->operand_count;
    out->axes = cpu_axes_of(self->operands[count - 1].tensor);
    for (size_t i = 0; i < count; i++) {
        const operand* each = &self->operands[i];
        const int64_t row_stride =
            execution ? binding_of(execution, i)->row_stride : each->channels;
        strides[i] = cpu_strides_of(each->tensor, row_stride, out->axes.rank);
    }
    if (self->zoom_count) split_for_zoom(self, &out->axes, strides);
    const uint32_t kept = execution && out->axes.rank ? 1 : 0;
    cpu_axes_merge(&out->axes, out->axes.rank - kept, strides, count);
    cpu_axes_make_plane(&out->axes, strides, count);
    const uint32_t last = out->axes.rank - 1;
    const bool lone = self->instruction_count == 1 && out->axes.dims[last] >= SHORT;
    const size_t tile = lone ? LONE_TILE : TILE;
    out->columns = cpu_max(1, cpu_min(out->axes.dims[last], tile));
    out->rows = cpu_max(1, cpu_min(out->axes.dims[last - 1], tile / out->columns));
    out->grid = out->axes;
    out->grid.dims[last] = cpu_divide_up(out->axes.dims[last], out->columns);
    out->grid.dims[last - 1] = cpu_divide_up(out->axes.dims[last - 1], out->rows);
    out->count = cpu_axes_count(&out->grid, out->grid.rank);
}

static inline void run_instruction(const cpu_instruction* instruction, const cpu_map_input* places,
                                   size_t operand_count, size_t rows, size_t columns) {
    cpu_map_tile tile;
    bool gapless = true;
    for (size_t i = 0; i <= instruction->input_count; i++) {
        cpu_map_input place = places[instruction->places[i]];
        const ptrdiff_t dense = (ptrdiff_t)(columns * instruction->sizes[i]);
        if (instruction->places[i] >= operand_count) place.stride = dense;
        gapless &= place.stride == (place.repeats ? 0 : dense);
        if (i < instruction->input_count) {
            tile.inputs[i] = place;
        } else {
            tile.output = (void*)place.data;
            tile.output_stride = place.stride;
        }
    }
    tile.rows = gapless ? 1 : rows;
    tile.count = gapless ? rows * columns : columns;
    instruction->map(&tile, &instruction->params);
}

/// Copies a tile of an input to `to`, as dense rows.
static void stage(cpu_map_input from, size_t size, size_t rows, size_t columns, char* to) {
    const ptrdiff_t row_bytes = (ptrdiff_t)(columns * size);
    if (!from.repeats) {
        cpu_copy_blocks(rows, columns * size, from.data, from.stride, to, row_bytes);
        return;
    }
    for (size_t i = 0; i < columns; i++)
        cpu_copy_blocks(rows, size, from.data, from.stride, to + i * size, row_bytes);
}

/// `staged` has the source of what each input's copy holds now.
static void stage_inputs(const job* work, size_t rows, char* scratch, const void** staged,
                         cpu_map_input* places) {
    const size_t columns = work->tiling->columns;
    for (size_t i = 0; i < work->execution->input_count; i++) {
        const operand* input = &work->self->operands[i];
        if (input->staging == NOT_STAGED) continue;
        const size_t size = tn_dtype_size(input->tensor->dtype);
        // Rows that are all the same serve the next tile too, which may be taller than this one.
        const size_t height = places[i].stride ? rows : work->tiling->rows;
        if (staged[i] != places[i].data)
            stage(places[i], size, height, columns, scratch + input->staging);
        staged[i] = places[i].data;
        places[i] = (cpu_map_input){scratch + input->staging, (ptrdiff_t)(columns * size)};
    }
}

static void run_tiles(const void* user, size_t begin, size_t end, uint32_t thread) {
    const job* work = user;
    const program_workload* self = work->self;
    const tiling* tiles = work->tiling;
    const uint32_t last = tiles->axes.rank - 1;
    cpu_map_input places[CPU_PROGRAM_MAX_OPERANDS + CPU_PROGRAM_MAX_NODES];
    const void* staged[CPU_PROGRAM_MAX_OPERANDS];
    memset((void*)staged, 0, self->operand_count * sizeof *staged);
    char* scratch = self->thread_bytes
                        ? (char*)work->execution->scratch->data + thread * self->thread_bytes
                        : NULL;
    for (size_t i = 0; i < self->temporaries; i++) {
        places[self->operand_count + i] = (cpu_map_input){scratch + i * self->temporary_bytes};
    }
    for (size_t tile = begin; tile < end; tile++) {
        size_t at[CPU_MAX_AXES] = {0};
        cpu_axes_locate(&tiles->grid, last + 1, tile, at);
        at[last - 1] *= tiles->rows;
        at[last] *= tiles->columns;
        const size_t rows = cpu_min(tiles->rows, tiles->axes.dims[last - 1] - at[last - 1]);
        const size_t columns = cpu_min(tiles->columns, tiles->axes.dims[last] - at[last]);
        for (size_t i = 0; i < self->operand_count; i++) {
            const cpu_strides* strides = &work->strides[i];
            const char* data = binding_of(work->execution, i)->data;
            places[i] = (cpu_map_input){data + cpu_strides_offset(strides, last + 1, at),
                                        strides->at[last - 1],
                                        strides->at[last] == 0 && tiles->columns > 1};
        }
        if (scratch && tiles == &self->tiling) stage_inputs(work, rows, scratch, staged, places);
        for (size_t i = 0; i < self->instruction_count; i++) {
            run_instruction(&self->instructions[i], places, self->operand_count, rows, columns);
        }
    }
}

static void run(const job* work) {
    const tiling* tiles = work->tiling;
    // About what streaming a tile through the L2 cache costs, for each map.
    const size_t cycles =
        (tiles->rows * tiles->columns / 3 + 4 * tiles->rows) * work->self->instruction_count;
    cpu_parallel(work->execution, tiles->count, cycles, run_tiles, work);
}

CPU_OUT_OF_LINE void run_strided(const program_workload* self, const tn_execution* execution) {
    tiling tiles;
    cpu_strides strides[CPU_PROGRAM_MAX_OPERANDS];
    plan_tiles(self, execution, &tiles, strides);
    run(&(job){self, execution, &tiles, strides});
}

/// One map on one short row, where finding the tiles would cost more than the work.
static void run_row(const program_workload* self, const tn_execution* execution) {
    const cpu_instruction* instruction = self->instructions;
    cpu_map_tile tile;
    tile.rows = 1;
    tile.count = self->row_length;
    for (size_t i = 0; i < instruction->input_count; i++) {
        const size_t place = instruction->places[i];
        tile.inputs[i] =
            (cpu_map_input){execution->inputs[place]->data, 0, self->repeats >> place & 1};
    }
    tile.output = execution->outputs[0]->data;
    tile.output_stride = 0;
    instruction->map(&tile, &instruction->params);
}

static tn_status program_execute(const tn_workload* workload, const tn_execution* execution,
                                 tn_message* why) {
    (void)why;
    const program_workload* self = (const program_workload*)workload;
    for (size_t i = 0; i < self->operand_count && self->base.requirements.strided_outputs; i++) {
        if (binding_of(execution, i)->row_stride == self->operands[i].channels) continue;
        run_strided(self, execution);
        return TN_OK;
    }
    if (self->row_length) {
        run_row(self, execution);
    } else {
        run(&(job){self, execution, &self->tiling, self->strides});
    }
    return TN_OK;
}

static size_t widest_element(const cpu_program* program) {
    size_t widest = 1;
    for (size_t i = 0; i < program->count; i++) {
        const cpu_instruction* instruction = &program->instructions[i];
        widest = cpu_max(widest, instruction->sizes[instruction->input_count]);
    }
    return widest;
}

/// Lays out a thread's scratch: the temporaries, and then the copies of inputs.
static void plan_scratch(program_workload* self) {
    const tiling* tiles = &self->tiling;
    const uint32_t last = tiles->axes.rank - 1;
    self->thread_bytes = self->temporaries * self->temporary_bytes;
    for (size_t i = 0; i < self->input_count && tiles->rows > 1; i++) {
        const size_t size = tn_dtype_size(self->operands[i].tensor->dtype);
        const ptrdiff_t down = self->strides[i].at[last - 1];
        const ptrdiff_t across = self->strides[i].at[last];
        const bool gapless = down == across * (ptrdiff_t)tiles->columns;
        const bool is_reused = down == 0 && tiles->grid.dims[last - 1] >= 8;
        if (gapless || tiles->columns >= (is_reused ? SHORT : NARROW)) continue;
        self->operands[i].staging = self->thread_bytes;
        self->thread_bytes += TILE * size;
    }
}

/// Sets `row_length` and `repeats`, and returns whether that is all that the program needs.
static bool plan_row(program_workload* self) {
    self->row_length = 0;
    if (self->instruction_count != 1) return false;
    const int64_t count = tn_tensor_count(self->operands[self->input_count].tensor);
    if (count > TILE) return false;
    self->repeats = 0;
    for (size_t i = 0; i < self->input_count; i++) {
        const int64_t input_count = tn_tensor_count(self->operands[i].tensor);
        if (input_count != count && input_count != 1) return false;
        self->repeats |= (uint64_t)(input_count < count) << i;
    }
    self->row_length = (size_t)count;
    return count > 0;
}

static tn_status program_plan(tn_workload* workload, tn_message* why) {
    program_workload* self = (program_workload*)workload;
    for (size_t i = 0; i < self->zoom_count; i++) {
        if (cpu_is_zoom(self->zooms[i], self->zooms[0]->inputs[0])) continue;
        return tn_decline(why, "the fused resizes no longer repeat each pixel equally often");
    }
    for (size_t i = 0; i < self->operand_count; i++) {
        self->operands[i].channels = tn_tensor_channels(self->operands[i].tensor);
        self->operands[i].staging = NOT_STAGED;
    }
    tn_requirements* requirements = &self->base.requirements;
    self->thread_bytes = 0;
    if (!plan_row(self)) {
        plan_tiles(self, NULL, &self->tiling, self->strides);
        plan_scratch(self);
        // With narrow rows, gaps between them cost more than the copy that they save. But taking
        // the offer back at later sizes would cost a new plan.
        if (self->operands[self->input_count].channels >= NARROW) {
            requirements->strided_inputs = UINT64_MAX;
            requirements->strided_outputs = UINT64_MAX;
        }
    }
    requirements->scratch_bytes = self->base.base.host->thread_count * self->thread_bytes;
    return TN_OK;
}

tn_status cpu_program_create(tn_device* device, const tn_graph* graph, tn_workload** out_workload,
                             tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(program_execute, .resize = program_plan);
    cpu_program program;
    cpu_program_compile(cpu_level_of(device)->stream->maps, graph, &program);
    const size_t count = graph->input_count + graph->output_count;
    const size_t code_bytes = program.count * sizeof(cpu_instruction);
    program_workload* self = cpu_workload_new(
        device, &vtable,
        sizeof *self + code_bytes + count * (sizeof(operand) + sizeof(cpu_strides)) +
            graph->node_count * sizeof(tn_node*),
        program.count > 1 ? "map chain" : "map", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->base.requirements.in_place_inputs = program.in_place_inputs;
    self->instruction_count = program.count;
    self->input_count = graph->input_count;
    self->operand_count = count;
    self->temporaries = program.temporaries;
    self->temporary_bytes = TILE * widest_element(&program);
    self->instructions = memcpy(self + 1, program.instructions, code_bytes);
    self->operands = (operand*)(self->instructions + program.count);
    self->strides = (cpu_strides*)(self->operands + count);
    self->zooms = (const tn_node**)(self->strides + count);
    for (size_t i = 0; i < count; i++) {
        self->operands[i].tensor =
            i < graph->input_count ? graph->inputs[i] : graph->outputs[i - graph->input_count];
    }
    for (uint32_t i = 0; i < graph->node_count; i++) {
        if (graph->nodes[i]->op == TN_OP_RESIZE) self->zooms[self->zoom_count++] = graph->nodes[i];
    }
    return cpu_workload_finish(out_workload, why);
}

static tn_status node_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    return cpu_map_supports(node, why);
}

static tn_status node_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                             tn_message* why) {
    const tn_graph alone = {.node_count = 1,
                            .nodes = &node,
                            .input_count = node->input_count,
                            .inputs = node->inputs,
                            .output_count = 1,
                            .outputs = node->outputs};
    return cpu_program_create(device, &alone, out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_UNARY, node_supports, .create = node_create},
    {TN_OP_BINARY, node_supports, .create = node_create, .flags = TN_KIT_CLAMPS},
    {TN_OP_COMPARE, node_supports, .create = node_create},
    {TN_OP_SELECT, node_supports, .create = node_create},
    {TN_OP_CAST, node_supports, .create = node_create},
    {TN_OP_QUANTIZE, node_supports, .create = node_create},
    {TN_OP_DEQUANTIZE, node_supports, .create = node_create},
    {TN_OP_CLAMP, node_supports, .create = node_create},
    {TN_OP_ACTIVATION, node_supports, .create = node_create},
    {TN_OP_PRELU, node_supports, .create = node_create},
};
const cpu_op_table cpu_elementwise_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
