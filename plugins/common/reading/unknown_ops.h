/// Gathers the ops of a model that cannot be read, so that one refusal names them all.
#ifndef TENON_READING_UNKNOWN_OPS_H
#define TENON_READING_UNKNOWN_OPS_H

#include <tenon/status.h>

/// Zeroed, it is empty.
typedef struct reader_unknown_ops {
    struct reader_unknown_op {
        char name[128];
        char first_node[256];
        size_t count;
    } ops[64];  ///< More would not fit a message.
    size_t count;
    bool any_custom;
} reader_unknown_ops;

/// Notes that `node` has the op `name`. Both are copied. A plugin could define a `custom` op.
void reader_note_unknown(reader_unknown_ops* unknown, const char* name, bool custom,
                         const char* node);
/// `TN_OK` if none was noted. `format` is the name of the file format.
tn_status reader_refuse_unknown(const reader_unknown_ops* unknown, const char* format,
                                tn_message* why);

#endif
