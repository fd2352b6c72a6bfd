#include "run/stage.h"

#include "base/hash.h"

static void emit_statement(tn_source* source, tn_builder* builder) {
    const tn_statement* statement = ((tn_stage*)source)->statement;
    statement->emit(statement, builder);
}

static bool start_stage(tn_stage* stage, const tn_statement* statement, tn_region* region) {
    const size_t count = statement->input_count;
    const tn_tensor** inputs = tn_region_allocate(region, count * sizeof *inputs);
    stage->declared = tn_region_allocate(region, count * sizeof *stage->declared);
    stage->constant_inputs = tn_region_allocate(region, count);
    if (!inputs || !stage->declared || !stage->constant_inputs) return false;
    for (size_t i = 0; i < count; i++) inputs[i] = &stage->declared[i];
    stage->own_source = (tn_source){.struct_size = sizeof(tn_source),
                                    .input_count = statement->input_count,
                                    .output_count = statement->output_count,
                                    .inputs = inputs,
                                    .emit = emit_statement,
                                    .takes_symbols = true};
    stage->source = &stage->own_source;
    stage->statement = statement;
    return true;
}

tn_stage* tn_create_stages(tn_model* model, const int32_t* carried_inputs, tn_region* region) {
    tn_stage* stages = tn_region_allocate(region, tn_stage_count(model) * sizeof *stages);
    if (stages && !model->code.routine) {
        *stages = (tn_stage){.source = model->source, .carried_inputs = carried_inputs};
    }
    for (uint32_t i = 0; stages && i < model->code.graphs.count; i++) {
        if (!start_stage(&stages[i], model->code.graphs.items[i], region)) return NULL;
        stages[i].number = i + 1;
    }
    return stages;
}

void tn_stage_note_inputs(tn_stage* stage, const tn_tensor* inputs, const tn_traits* traits) {
    for (uint32_t i = 0; i < stage->source->input_count; i++) {
        const tn_tensor* input = &inputs[i];
        tn_tensor* declared = &stage->declared[i];
        const uint64_t contents =
            traits[i].is_constant ? tn_hash_bytes(0, input->data, tn_tensor_bytes(input)) : 0;
        if (!stage->has_inputs) {
            *declared = tn_tensor_of(input->dtype, input->rank, input->dims);
            declared->constant_id = contents;
        }
        if (contents != declared->constant_id) declared->constant_id = 0;
        stage->constant_inputs[i] = declared->constant_id != 0;
        for (uint32_t axis = 0; axis < input->rank; axis++) {
            const bool varies =
                (traits[i].varying_axes >> axis & 1) || declared->dims[axis] != input->dims[axis];
            if (varies) declared->dims[axis] = -1;
        }
        declared->rank = input->rank;
    }
    stage->has_inputs = true;
}
