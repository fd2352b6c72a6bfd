/// Choices, local sizes and the state of a search, as the parameters of rows.
#ifndef TENON_GPU_TUNER_ROWS_H
#define TENON_GPU_TUNER_ROWS_H

#include "tuner/keys.h"
#include "tuner/state.h"

/// The row for `key`: the user's for this device, the user's for its family, or the shipped one for
/// either. NULL if there is none.
const tn_kit_tuning_row* gpu_find_row(const gpu_device* device, const char* key);

/// Tells the user, once for each row, why it is not used. Fails only without memory.
tn_status gpu_ignore_row(gpu_device* device, const tn_kit_tuning_row* row, const char* reason,
                         tn_message* why);

/// Whether `row`, which may be NULL, has an `algorithm` and a `tile` that the job's op accepts.
bool gpu_row_choice(const gpu_device* device, const gpu_job* job, const tn_kit_tuning_row* row,
                    gpu_choice* out_choice);

/// Whether `row`, which may be NULL, has an `lws` of three numbers. Zeros mean the default.
bool gpu_row_local(const tn_kit_tuning_row* row, uint32_t out_local[3]);

/// How far a search through one list of candidates has come.
typedef struct gpu_headway {
    tn_tuning_level level;
    uint32_t tried;
    bool is_finished;
} gpu_headway;

/// Where a search at `level` starts, given the row that is there, or NULL. It is finished if the
/// row was measured on this device at that level or above.
gpu_headway gpu_headway_of(const gpu_device* device, const tn_kit_tuning_row* row,
                           tn_tuning_level level);

/// Each stores a measured row for this device.
tn_status gpu_record_choice(gpu_device* device, const gpu_key* key, const gpu_choice* choice,
                            const gpu_headway* headway, tn_message* why);
tn_status gpu_record_local(gpu_device* device, const gpu_key* key, const uint32_t local[3],
                           const gpu_headway* headway, tn_message* why);

/// Room for a tile or a local size, with commas between its numbers.
typedef struct gpu_numbers_text {
    char text[GPU_TILE_NUMBERS * 12];
} gpu_numbers_text;

gpu_numbers_text gpu_describe_tile(const gpu_choice* choice);
gpu_numbers_text gpu_describe_local(const uint32_t local[3]);

#endif
