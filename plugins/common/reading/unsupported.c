#include "unsupported.h"

/// An op on an unsupported type has a reason for each of its tensors.
enum { MOST_REASONS_OF_AN_OP = 4 };

void reader_note_unsupported(reader_unsupported* unsupported, const char* op, const char* reason) {
    if (!unsupported || unsupported->count == READER_MOST_UNSUPPORTED) return;
    struct reader_unsupported_entry* added = &unsupported->entries[unsupported->count];
    snprintf(added->op, sizeof added->op, "%s", op ? op : "");
    snprintf(added->reason, sizeof added->reason, "%s", reason);
    int reasons = 0;
    for (const struct reader_unsupported_entry* each = unsupported->entries; each < added; each++) {
        if (strcmp(each->op, added->op) != 0) continue;
        if (strcmp(each->reason, added->reason) == 0) return;
        if (op && ++reasons == MOST_REASONS_OF_AN_OP) return;
    }
    added->base = (tn_unsupported){sizeof added->base, op ? added->op : NULL, added->reason};
    unsupported->list[unsupported->count++] = &added->base;
}

void reader_note_missing_op(reader_unsupported* unsupported, const char* op, bool custom) {
    reader_note_unsupported(unsupported, op,
                            custom ? "neither Tenon nor a loaded plugin defines this op"
                                   : "Tenon does not have this op");
}

tn_status reader_tolerate(reader_unsupported* unsupported, const char* op, tn_status status,
                          const tn_message* why) {
    if (!unsupported || status != TN_UNSUPPORTED) return status;
    reader_note_unsupported(unsupported, op, why->text);
    return TN_OK;
}
