#include "unknown_ops.h"

/// Left for the file's name, which the core puts in front.
enum { MESSAGE_MARGIN = 256 };

void reader_note_unknown(reader_unknown_ops* unknown, const char* name, bool custom,
                         const char* node) {
    unknown->any_custom |= custom;
    for (size_t index = 0; index < unknown->count; index++) {
        struct reader_unknown_op* listed = &unknown->ops[index];
        if (strncmp(listed->name, name, sizeof listed->name - 1) == 0) {
            listed->count++;
            return;
        }
    }
    if (unknown->count == TN_COUNT(unknown->ops)) return;
    struct reader_unknown_op* added = &unknown->ops[unknown->count++];
    snprintf(added->name, sizeof added->name, "%s", name);
    snprintf(added->first_node, sizeof added->first_node, "%s", node);
    added->count = 1;
}

/// Writes the message with at most `node_bytes` of each node's name. False if it does not fit.
static bool describe(const reader_unknown_ops* unknown, const char* format, int node_bytes,
                     tn_message* why) {
    tn_decline(why, "unsupported %s ops:", format);
    for (size_t index = 0; index < unknown->count; index++) {
        const struct reader_unknown_op* op = &unknown->ops[index];
        tn_message_append(why, "%s %s (node \"%.*s\"", index ? "," : "", op->name, node_bytes,
                          op->first_node);
        if (op->count > 1) tn_message_append(why, " and %zu more", op->count - 1);
        tn_message_append(why, ")");
    }
    tn_message_append(why, ". Export the model without them%s",
                      unknown->any_custom ? ", or load a plugin that defines them" : "");
    return strlen(why->text) + MESSAGE_MARGIN < sizeof why->text;
}

tn_status reader_refuse_unknown(const reader_unknown_ops* unknown, const char* format,
                                tn_message* why) {
    if (unknown->count == 0) return TN_OK;
    // The more ops there are, the shorter the node names, so that no op is cut off.
    int node_bytes = sizeof unknown->ops->first_node;
    while (!describe(unknown, format, node_bytes, why) && node_bytes > 4) node_bytes /= 2;
    return TN_UNSUPPORTED;
}
