/// The files that pass between Tenon and the reference model.
#ifndef TOSA_RUN_FILES_H
#define TOSA_RUN_FILES_H

#include "file/graph.h"
#include "run/program.h"

/// Makes a folder that only this user can enter, under TMPDIR.
tn_status tosa_make_folder(tosa_path* out_folder, tn_message* why);
/// Removes it, with whatever is inside.
void tosa_remove_folder(const tosa_path* folder);

tn_status tosa_write_graph(const char* folder, const char* name, const tosa_file* file,
                           tn_message* why);

/// The test descriptor for `graph_name`, which puts each input and output in NAME.npy.
tn_status tosa_write_descriptor(const char* folder, const char* name, const char* graph_name,
                                uint32_t input_count, uint32_t output_count, tn_message* why);

/// An i64 input saturates to i32, so that an index outside its axis stays outside.
tn_status tosa_write_input(const char* folder, uint32_t index, const tn_tensor* tensor,
                           const void* data, tn_message* why);
tn_status tosa_read_output(const char* folder, uint32_t index, const tn_tensor* tensor, void* data,
                           tn_message* why);

/// Saves a copy in `folder`, which is made if need be, under a name that depends on its bytes.
tn_status tosa_keep_graph(const char* folder, const tosa_file* file, tosa_path* out_path,
                          tn_message* why);

#endif
