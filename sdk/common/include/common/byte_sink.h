/// A writer into memory.
#ifndef TENON_COMMON_BYTE_SINK_H
#define TENON_COMMON_BYTE_SINK_H

#include <tenon/services.h>

/// Keeps what is written to it, in memory from `malloc`.
typedef struct byte_sink {
    tn_writer writer;
    uint8_t* data;
    size_t size;
} byte_sink;

byte_sink byte_sink_empty(void);

#endif
