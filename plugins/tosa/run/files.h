/// The files that pass between Tenon and the reference model.
#ifndef TOSA_RUN_FILES_H
#define TOSA_RUN_FILES_H

#include "file/graph.h"
#include "run/program.h"

/// The files of one run. They are in memory and in no folder, so they end with this process,
/// however it ends. The reference model opens them as /proc/PID/fd/N.
typedef struct tosa_files {
    tosa_path descriptor;  ///< Of the test descriptor, which names the others.
    uint32_t input_count;
    uint32_t output_count;
    FILE** streams;  ///< The inputs, the outputs, the graph and the descriptor.
} tosa_files;

/// Writes the graph and the descriptor. `tosa_files_close` follows, even if this fails.
tn_status tosa_files_open(const tosa_file* graph, uint32_t input_count, uint32_t output_count,
                          tosa_files* out_files, tn_message* why);
void tosa_files_close(tosa_files* files);

/// An i64 input saturates to i32, so that an index outside its axis stays outside.
tn_status tosa_write_input(const tosa_files* files, uint32_t index, const tn_tensor* tensor,
                           const void* data, tn_message* why);
tn_status tosa_read_output(const tosa_files* files, uint32_t index, const tn_tensor* tensor,
                           void* data, tn_message* why);

/// Saves a copy in `folder`, which is made if need be, under a name that depends on its bytes.
tn_status tosa_keep_graph(const char* folder, const tosa_file* file, tosa_path* out_path,
                          tn_message* why);

#endif
