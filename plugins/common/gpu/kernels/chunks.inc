// Kernels with a work-item for each chunk of each line of a span: GLOBAL_X counts the lines, outer
// by inner, and GLOBAL_Y the chunks.

// Where place `place` of a line is, in a tensor [outer, size, inner].
FUNCTION int index_in_line(CONTEXT int line, int size, int place) {
    const int outer = SPAN_IN_ROWS != 0 ? line : line / parameters.inner;
    return (outer * size + place) * parameters.inner + line - outer * parameters.inner;
}

#define CHUNK_START (GLOBAL_Y * parameters.chunk)
#define CHUNK_SIZE min(parameters.chunk, parameters.size - CHUNK_START)
