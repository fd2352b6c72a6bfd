/// Custom ops' options, which are usually a FlexBuffers map, as attributes.
#ifndef TFLITE_FLEXBUFFER_H
#define TFLITE_FLEXBUFFER_H

#include "emitter.h"

/// Describes a custom op or a composite. Integers and bools become INTS, floats FLOATS, strings and
/// blobs BYTES. Options that are no map become one BYTES attribute, "custom_options".
tn_custom_desc tfl_describe_custom_op(tfl_op* op);

/// The number in option `name`. A `fallback` of NaN makes the option required.
double tfl_number_option(tfl_op* op, const tn_custom_desc* options, const char* name,
                         double fallback);
/// The same for one that must not be negative.
int32_t tfl_int_option(tfl_op* op, const tn_custom_desc* options, const char* name,
                       double fallback);

#endif
