/// A case at other sizes than those it was drawn with, and over symbolic sizes.
#ifndef TENON_CONFORMANCE_STRETCH_H
#define TENON_CONFORMANCE_STRETCH_H

#include "draft.h"

enum { STRETCH_MAX_SYMBOLS = 3 };
/// In place of a growth: the symbol's axes have size 0.
#define STRETCH_EMPTY INT32_MIN

/// The input axes of a draft that vary, in sets that vary together.
typedef struct stretch {
    uint32_t symbol_count;
    uint8_t symbols[DRAFT_MAX_TENSORS][TN_MAX_RANK];  ///< By id and axis: 1 + its symbol, or 0.
} stretch;

/// Readies `d` to be stretched. A case whose sizes are all in its descriptor gets an input for
/// them.
void stretch_prepare(draft* d);

/// `d`, with the axes of each symbol longer by its entry of `growth`. The inputs have no data yet.
/// It borrows `d`, and the caller destroys it.
draft* stretch_draft(const draft* d, const stretch* axes, const int32_t* growth);
/// The same with symbolic sizes on those axes, to be compiled for all of them.
draft* stretch_symbolic(const draft* d, const stretch* axes);
/// Gives the inputs of a stretched draft values that are drawn from those of its original.
void stretch_fill(draft* stretched, const stretch* axes);

/// Room for a node's descriptor and stated outputs at new sizes.
typedef struct stretched_parts {
    union {
        tn_attention_desc attention;
        tn_batch_space_desc batch_space;
        tn_conv_desc conv;
        tn_one_hot_desc one_hot;
        tn_pad_desc pad;
        tn_pool_desc pool;
        tn_random_desc random;
        tn_resize_desc resize;
        tn_shape_desc shape;
        tn_slice_desc slice;
        tn_suppression_desc suppression;
        tn_top_k_desc top_k;
    };
    tn_tensor first_output;
} stretched_parts;

/// Makes the sizes in `node`, which is `recorded` on its way into `builder`, follow its inputs.
/// `built` has the builder's tensor for each id so far, and `types` is the node's `outputs`.
void stretch_node(const draft* stretched, const tn_node* recorded, const tn_tensor* const* built,
                  tn_builder* builder, tn_node* node, const tn_tensor** types,
                  stretched_parts* parts);

#endif
