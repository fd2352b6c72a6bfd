/// How an ONNX op is read: a row of the op table.
#ifndef TENON_ONNX_OPS_OP_H
#define TENON_ONNX_OPS_OP_H

#include <tenon/tensor.h>

typedef struct onnx_call onnx_call;

/// Adds the nodes of an op. Returns its first output, and puts any others in `call->outputs`.
/// The inputs that the op's row requires are there. NULL on failure. An optional output may be left
/// NULL, and the model is then refused only if it reads that.
typedef const tn_tensor* onnx_handler(onnx_call* call);

/// For `max_inputs`: any number, all present; or any number, of which some may be left out.
enum { ONNX_ANY = 254, ONNX_ANY_OPTIONAL = 255 };

/// How an op between DequantizeLinear and QuantizeLinear runs on the integers. Its handler is then
/// given quantized inputs and a `result_type`, and may return NULL, without an error, to decline.
typedef enum onnx_integer_form {
    ONNX_FLOAT_ONLY,
    ONNX_PRODUCT,     ///< Activations, weights and a bias. Takes a clamp.
    ONNX_ARITHMETIC,  ///< Every input is quantized. Takes a clamp.
    ONNX_MAPPING,     ///< The first input is quantized.
    ONNX_MOVING,      ///< The first input and the output have one quantization.
    ONNX_JOINING,     ///< Every input and the output have one quantization.
} onnx_integer_form;

/// What an op's handler is given for an f16 or bf16 operand. Results of f32 forms are narrowed.
typedef enum onnx_halves {
    ONNX_WIDENED,   ///< Its f32 form.
    ONNX_EXACT,     ///< Either, as the op copies or picks values, and never has to round.
    ONNX_DECLARED,  ///< The half itself, as the op goes by its type or passes it on.
} onnx_halves;

typedef struct onnx_op {
    const char* name;       ///< "DOMAIN.OP" outside the default domain.
    onnx_handler* handler;  ///< NULL for Loop and Scan, which are always regions.
    int32_t variant;        ///< For a handler that serves several ops.
    uint8_t min_inputs;
    uint8_t max_inputs;
    const char* attributes;  ///< Those of any opset, with spaces between. Others are refused.
    onnx_integer_form integer_form;
    uint8_t halves;  ///< An `onnx_halves`.
    /// The handler, and all that it calls, follows <tenon/sizes.h>. Any other is given numbers.
    bool takes_symbols;
    /// A bit for each input whose elements the handler reads, as sizes or as numbers.
    uint16_t value_inputs;
    /// Set for an op whose data decides its outputs' sizes. `handler` then gives `parts` tensors of
    /// known sizes, of which the first is a count, and they are the inputs of `finish`. That may
    /// read the count as a size, and gives the op's outputs.
    onnx_handler* finish;
    uint8_t parts;
    bool reads_only_shapes;
    bool is_random;  ///< Its result is no constant, although its inputs are.
} onnx_op;

/// Follows the name and the handler of an op that does a part of a node's work, in a routine.
#define ONNX_PART .max_inputs = ONNX_ANY_OPTIONAL, .halves = ONNX_DECLARED, .takes_symbols = true

#endif
