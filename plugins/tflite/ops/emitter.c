#include "emitter.h"

const tn_tensor* tfl_fail(tfl_emitter* emitter, tn_status status, const char* format, ...) {
    static const tn_tensor placeholder = {.struct_size = sizeof placeholder, .dtype = TN_F32};
    // Damage makes fields read as absent, so it is the cause of whatever else seems wrong.
    if (!tfl_is_sound(emitter)) return &placeholder;
    tn_message why;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    const char* op = emitter->op_name;
    tn_build_fail(emitter->builder, status, "%s%s%s", op ? op : "", op ? ": " : "", why.text);
    return &placeholder;
}

bool tfl_is_sound(tfl_emitter* emitter) {
    tn_message why;
    const tn_status damage = tfl_file_check(emitter->file, &why);
    if (damage != TN_OK) emitter->builder->record_error(emitter->builder, damage, why.text);
    return emitter->builder->status == TN_OK;
}

void* tfl_allocate(tfl_emitter* emitter, int64_t count, size_t size) {
    if (count < 0 || (uint64_t)count > INT32_MAX / size) {
        tfl_fail(emitter, TN_UNSUPPORTED, "%lld elements are more than the reader can derive",
                 (long long)count);
        return NULL;
    }
    if (emitter->builder->status != TN_OK) return NULL;
    return emitter->builder->allocate(emitter->builder, (size_t)(count ? count : 1) * size);
}
