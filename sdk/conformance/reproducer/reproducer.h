/// A reproducer: some steps of a model, with the inputs and the settings under which a backend got
/// them wrong. docs/debugging.md gives the file's layout.
#ifndef TENON_CONFORMANCE_REPRODUCER_H
#define TENON_CONFORMANCE_REPRODUCER_H

#include <tenon/tenon.h>

enum { REPRODUCER_VERSION = 1 };

typedef struct byte_span {
    const void* data;
    size_t size;
} byte_span;

typedef struct reproducer {
    const char* backend;  ///< The id of the backend that it was made on.
    uint32_t allow;       ///< TN_ALLOW_ bits.
    uint32_t threads;
    uint32_t option_count;
    uint32_t input_count;
    const char** options;  ///< That backend's own, each "ID.KEY=VALUE".
    byte_span tuning;
    byte_span graph;    ///< As `tn_graph_serialise` writes it.
    byte_span* inputs;  ///< The elements of the graph's inputs, aligned to 8.
} reproducer;

/// The stream's error flag tells of a failure.
void reproducer_write(const reproducer* self, FILE* stream);

/// A reproducer that points into the bytes of its file.
typedef struct reproducer_file {
    reproducer contents;
    uint8_t* bytes;
} reproducer_file;

/// `reproducer_file_release` is due after a failure too.
tn_status reproducer_read(const char* path, reproducer_file* out_file, tn_message* why);
/// The same from the next `size` bytes of `stream`, which is the file `path`.
tn_status reproducer_take(FILE* stream, size_t size, const char* path, reproducer_file* out_file,
                          tn_message* why);
void reproducer_file_release(reproducer_file* file);

#endif
