/// Custom ops' options, which are usually a FlexBuffers map, as attributes.
#ifndef TFLITE_FLEXBUFFER_H
#define TFLITE_FLEXBUFFER_H

#include "emitter.h"

/// Describes the custom op `op`. Integers and bools become INTS, floats FLOATS, strings and blobs
/// BYTES. Options that are no map become one BYTES attribute, "custom_options".
tn_custom_desc tfl_describe_custom_op(tfl_op* op);

#endif
