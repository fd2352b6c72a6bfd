/// What the float matrix products share: gemm, shared_gemm, gemv and pack_rows.
///
/// Each of a batch of products multiplies `rows` by `terms` inputs (IN0) with `terms` by `columns`
/// weights (IN1). Packed weights are panels of columns, and a panel is a matrix with a row for each
/// term. IN2 holds the f32 bias, or else the table of a product that broadcasts.
#ifndef TENON_GPU_KERNELS_PRODUCT_H
#define TENON_GPU_KERNELS_PRODUCT_H

struct product_parameters {
    int rows;
    int columns;
    int terms;
    int groups;  ///< Above 1, the batch's results lie side by side, not one below another.
    /// The sum is cut into this many parts, of `segment` terms. Each has a row of the result.
    int splits;
    int segment;
    int bias_stride;  ///< From one group's bias to the next; 0 without a bias.
    int broadcasts;   ///< Not 0: IN2 has each product's index among the inputs and the weights.

    // Of the inputs, in elements. For windows, a row is a pixel.
    int batch_stride;
    int tile_stride;  ///< For windows, the index of the zeros in IN2 instead.
    int row_stride;
    int term_stride;

    // For windows alone.
    int depth;  ///< Terms under one tap.
    int taps_x;
    int height;
    int width;
    int result_height;
    int result_width;
    int stride_y;
    int stride_x;
    int dilation_y;
    int dilation_x;
    int before_y;
    int before_x;
};

#define ROW_FORM GPU_CONSTANT(0)
#define ROWS_OF_MATRIX 0
#define ROWS_OF_WINDOWS 1
/// A transposed convolution: each phase of the stride is a convolution with some of the taps.
#define ROWS_OF_PHASES 2

#define INPUT_TYPE GPU_CONSTANT(1)
#define WEIGHT_TYPE GPU_CONSTANT(2)
/// One work-item's results: rows, vectors in a row, and their product.
#define TILE_ROWS GPU_CONSTANT(3)
#define TILE_VECTORS GPU_CONSTANT(4)
#define TILE_CELLS GPU_CONSTANT(5)
/// The work-items that share a panel. Their vectors alternate, so that their loads coalesce.
#define PANEL_SPAN GPU_CONSTANT(6)
/// The inputs that one load takes: 1, or LANES where that many terms are adjacent and aligned.
#define TERM_STEP GPU_CONSTANT(7)
#define WHOLE_VECTORS GPU_CONSTANT(8)  ///< Not 0: `columns` is a multiple of LANES.

// shared_gemm. A group has PANEL_SPAN by GROUP_HEIGHT by STAGE_SLICES items.
#define STAGE_TERMS GPU_CONSTANT(9)   ///< Those that a group stages at once.
#define INPUT_LOADS GPU_CONSTANT(10)  ///< Of an item, for a stage.
#define WEIGHT_LOADS GPU_CONSTANT(11)
#define GROUP_HEIGHT GPU_CONSTANT(12)
#define STAGE_SLICES GPU_CONSTANT(13)
#define STAGE_BUFFERS GPU_CONSTANT(14)  ///< 2, or 1 at the cost of a second barrier.
/// Not 0: staged inputs are transposed, which spares registers but takes four times the stores.
#define STAGES_BY_TERM GPU_CONSTANT(15)
#define INPUT_STRIDE GPU_CONSTANT(16)  ///< Vectors from a staged row, or term, to the next.
#define ROUND_ROWS GPU_CONSTANT(17)    ///< An item's rows that are stored together.
#define ROUND_STORES GPU_CONSTANT(18)  ///< The vectors that an item stores then.
#define SHARED_VECTORS GPU_CONSTANT(19)

// gemv: the items that share a sum, and how the weights lie.
#define SUM_SLICES GPU_CONSTANT(9)
#define WEIGHT_FORM GPU_CONSTANT(10)
#define WEIGHTS_IN_PANELS 0
#define WEIGHTS_BY_TERM 1    ///< [terms, columns]
#define WEIGHTS_BY_COLUMN 2  ///< [columns, terms]

#endif
