/// Views of the parts of a .tflite file. Nothing is copied: each is read where it is needed.
#ifndef TFLITE_FILE_H
#define TFLITE_FILE_H

#include <tenon/tensor.h>

#include "flatbuffer.h"
#include "schema.h"

/// Its vectors point to its `buffer`, so it does not move.
typedef struct tfl_file {
    fb_buffer buffer;
    fb_vector codes;
    fb_vector subgraphs;
    fb_vector buffers;
    fb_vector signatures;
} tfl_file;

typedef struct tfl_subgraph {
    fb_vector tensors;
    fb_vector inputs;  ///< This and `outputs` hold indices into `tensors`.
    fb_vector outputs;
    fb_vector operators;
} tfl_subgraph;

typedef struct tfl_bytes {
    const uint8_t* data;
    size_t size;
} tfl_bytes;

typedef struct tfl_operator {
    int32_t code;
    const char* custom_name;  ///< Of a custom op.
    fb_vector inputs;         ///< Indices of tensors; -1 for an absent one.
    fb_vector outputs;
    fb_vector intermediates;
    int32_t options_type;  ///< An OPTIONS_ value.
    fb_table options;
    tfl_bytes custom_options;
} tfl_operator;

/// Room for the name of a node whose output has none.
typedef struct tfl_node_name {
    char text[32];
} tfl_node_name;

tn_status tfl_file_open(tfl_file* file, const tn_model_file* given, tn_message* why);
/// Fails if any read so far has failed, or has left the file.
tn_status tfl_file_check(const tfl_file* file, tn_message* why);

tfl_subgraph tfl_subgraph_at(const tfl_file* file, int64_t index);
tfl_operator tfl_operator_at(tfl_file* file, const tfl_subgraph* subgraph, uint32_t index);
/// The number of a field that the operator's options set, and that is later than the schema known
/// here; -1 if there is none.
int tfl_later_option(const tfl_operator* source);
/// TFLite's operators have no names, so one goes by its first output's, or else by its index.
const char* tfl_name_node(const tfl_subgraph* subgraph, uint32_t index, tfl_node_name* room);

/// Converters also leave scales on floats, and on biases, where no kernel reads them.
static inline bool tfl_is_quantizable(tn_dtype dtype) {
    return dtype == TN_U8 || dtype == TN_I8 || dtype == TN_I16;
}

/// Where the stored bytes of a tensor are; none unless it is a constant. They are not fetched.
tfl_bytes tfl_tensor_bytes(tfl_file* file, fb_table tensor);
/// The bytes of the metadata entry `name`; none if it is absent or damaged, which harms no run.
tfl_bytes tfl_named_buffer(tfl_file* file, const char* name);
/// `bytes`, once they can be read; none on failure.
tfl_bytes tfl_fetch(tfl_file* file, tfl_bytes bytes);
/// The bits of a stored element if several share a byte, and otherwise 0.
int tfl_packed_bits(fb_table tensor);
bool tfl_is_blockwise(fb_table tensor);
/// The name, type, shape and per-tensor quantization of a tensor. Packed types count as 8-bit.
tn_status tfl_tensor_type(fb_table tensor, tn_tensor* out_type, tn_message* why);

#endif
