#include "common/byte_sink.h"

#include <stdlib.h>
#include <string.h>

static tn_status sink_write(tn_writer* writer, const void* data, size_t size, tn_message* why) {
    byte_sink* sink = (byte_sink*)writer;
    if (!size) return TN_OK;
    uint8_t* longer = realloc(sink->data, sink->size + size);
    if (!longer) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    memcpy(longer + sink->size, data, size);
    sink->data = longer;
    sink->size += size;
    return TN_OK;
}

byte_sink byte_sink_empty(void) {
    return (byte_sink){.writer = {sizeof(tn_writer), sink_write}};
}
