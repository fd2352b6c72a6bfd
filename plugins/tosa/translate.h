/// From Tenon's nodes to a TOSA file.
#ifndef TOSA_TRANSLATE_H
#define TOSA_TRANSLATE_H

#include <tenon/plugin.h>

#include "file/graph.h"

/// Translates `node` without writing anything, so that what is accepted can always be written.
tn_status tosa_check_node(const tn_node* node, tn_message* why);

/// `tn_grouping_extension.group`: the partition is one group. It hands back the nodes that read an
/// i64 from outside, other than as an index, since i32 might not hold its values.
tn_status tosa_group(tn_device* device, const tn_graph* partition, int32_t* groups,
                     tn_message* why);

/// Whether a group's input is one of its file's: a lone node's may be absent, constants are
/// written into the file, and a concatenation leaves its empty parts out.
static inline bool tosa_is_file_input(const tn_tensor* input) {
    return input && !tn_is_constant(input) && tn_tensor_count(input) > 0;
}

/// The file's inputs are those of `group` that pass that test, and its outputs are the group's.
/// They keep their bytes, except that i64 becomes i32. With `*out_checks_indices` there is one
/// more output: a bool that is false if an index was outside its axis.
tn_status tosa_translate(const tn_host* host, const tn_graph* group, tosa_file* out_file,
                         bool* out_checks_indices, tn_message* why);

#endif
