#include "tuner/rows.h"

#include <tenon/kit/options.h>

static const char* const level_names[] = {"off", "rapid", "normal", "exhaustive"};

const tn_kit_tuning_row* gpu_find_row(const gpu_device* device, const char* key) {
    const tn_kit_tuning* const tables[] = {&device->tuner->user, &device->tuner->shipped};
    const char* const names[] = {device->info.name, gpu_family_names[device->family]};
    for (size_t table = 0; table < TN_COUNT(tables); table++) {
        for (size_t name = 0; name < TN_COUNT(names); name++) {
            const tn_kit_tuning_row* row =
                tn_kit_tuning_find(tables[table], device->backend, names[name], key);
            if (row) return row;
        }
    }
    return NULL;
}

tn_status gpu_ignore_row(gpu_device* device, const tn_kit_tuning_row* row, const char* reason,
                         tn_message* why) {
    gpu_tuner* tuner = device->tuner;
    if (tn_kit_tuning_find(&tuner->reported, row->plugin, row->device, row->key)) return TN_OK;
    // A shipped row is made for a whole family, and the user can do nothing about it.
    const bool is_users =
        row == tn_kit_tuning_find(&tuner->user, row->plugin, row->device, row->key);
    tn_kit_log(device->base.host, is_users ? TN_LOG_NOTICE : TN_LOG_DETAIL,
               "%s ignores the tuning row %s: %s", device->backend, row->key, reason);
    return tn_kit_tuning_put(&tuner->reported, row, why);
}

/// The index of the parameter's value among `names`, or `count`.
static size_t word_of(const tn_kit_tuning_row* row, const char* parameter, const char* const* names,
                      size_t count) {
    const char* word = tn_kit_tuning_value(row, parameter);
    size_t index = 0;
    while (index < count && (!word || strcmp(word, names[index]) != 0)) index++;
    return index;
}

/// Zeros at the end of a tile are not written.
static bool read_tile(const tn_kit_tuning_row* row, gpu_choice* choice) {
    // Large enough for any tile, and too small for a product of two numbers to overflow.
    enum { LARGEST = 1 << 15 };
    for (size_t count = 1; count <= GPU_TILE_NUMBERS; count++) {
        if (tn_kit_tuning_numbers(row, "tile", 0, LARGEST, count, choice->tile)) return true;
    }
    return false;
}

bool gpu_row_choice(const gpu_device* device, const gpu_job* job, const tn_kit_tuning_row* row,
                    gpu_choice* out_choice) {
    if (!row) return false;
    gpu_choice choice = {
        (gpu_algorithm)word_of(row, "algorithm", gpu_algorithm_names, GPU_ALGORITHMS)};
    if (choice.algorithm == GPU_ALGORITHMS || !read_tile(row, &choice) ||
        !job->op->chooser->accepts(device, job->node, &choice)) {
        return false;
    }
    *out_choice = choice;
    return true;
}

bool gpu_row_local(const tn_kit_tuning_row* row, uint32_t out_local[3]) {
    int32_t sizes[3];
    if (!row || !tn_kit_tuning_numbers(row, "lws", 0, INT32_MAX, 3, sizes)) return false;
    for (int axis = 0; axis < 3; axis++) out_local[axis] = (uint32_t)sizes[axis];
    return true;
}

gpu_headway gpu_headway_of(const gpu_device* device, const tn_kit_tuning_row* row,
                           tn_tuning_level level) {
    gpu_headway headway = {level};
    if (!row || !row->measured || strcmp(row->device, device->info.name) != 0) return headway;
    // A row that names no level of ours was measured by other means, and is left alone.
    const size_t reached = word_of(row, "level", level_names, TN_COUNT(level_names));
    int32_t tried = 0;
    const bool was_stopped = tn_kit_tuning_numbers(row, "tried", 0, INT32_MAX, 1, &tried);
    headway.is_finished = reached > (size_t)level || (reached == (size_t)level && !was_stopped);
    if (reached == (size_t)level && was_stopped) headway.tried = (uint32_t)tried;
    return headway;
}

/// `parameters` has room for two more.
static tn_status record(gpu_device* device, const gpu_key* key, tn_kit_parameter* parameters,
                        uint32_t count, const gpu_headway* headway, tn_message* why) {
    char tried[16];
    snprintf(tried, sizeof tried, "%u", headway->tried);
    parameters[count++] = (tn_kit_parameter){"level", level_names[headway->level]};
    if (!headway->is_finished) parameters[count++] = (tn_kit_parameter){"tried", tried};
    const tn_kit_tuning_row row = {device->backend, device->info.name, key->text, .measured = true,
                                   count,           parameters};
    return tn_kit_tuning_put(&device->tuner->user, &row, why);
}

tn_status gpu_record_choice(gpu_device* device, const gpu_key* key, const gpu_choice* choice,
                            const gpu_headway* headway, tn_message* why) {
    const gpu_numbers_text tile = gpu_describe_tile(choice);
    tn_kit_parameter parameters[4] = {{"algorithm", gpu_algorithm_names[choice->algorithm]},
                                      {"tile", tile.text}};
    return record(device, key, parameters, 2, headway, why);
}

tn_status gpu_record_local(gpu_device* device, const gpu_key* key, const uint32_t local[3],
                           const gpu_headway* headway, tn_message* why) {
    const gpu_numbers_text sizes = gpu_describe_local(local);
    tn_kit_parameter parameters[3] = {{"lws", sizes.text}};
    return record(device, key, parameters, 1, headway, why);
}

gpu_numbers_text gpu_describe_tile(const gpu_choice* choice) {
    int count = GPU_TILE_NUMBERS;
    while (count > 1 && choice->tile[count - 1] == 0) count--;
    gpu_numbers_text out;
    for (int i = 0, used = 0; i < count; i++) {
        used += snprintf(out.text + used, sizeof out.text - (size_t)used, "%s%d", i ? "," : "",
                         choice->tile[i]);
    }
    return out;
}

gpu_numbers_text gpu_describe_local(const uint32_t local[3]) {
    gpu_numbers_text out;
    snprintf(out.text, sizeof out.text, "%u,%u,%u", local[0], local[1], local[2]);
    return out;
}
