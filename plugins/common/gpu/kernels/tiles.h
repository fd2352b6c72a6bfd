/// What Winograd and FFT convolutions share. A picture is cut into overlapping tiles, each tile is
/// transformed into points, and each point is a matrix product. The points are f32
/// [point along x, point along y, tile, channel]; FFT has all real parts, then all imaginary ones,
/// as its channels.
#ifndef TENON_GPU_KERNELS_TILES_H
#define TENON_GPU_KERNELS_TILES_H

struct tiles_parameters {
    // Of the picture that is read or written.
    int height;
    int width;
    int channels;
    int before_y;
    int before_x;

    int tiles_y;
    int tiles_x;
    int outputs_y;  ///< Of one tile.
    int outputs_x;
    int points_y;
    int first_tile;  ///< A large picture goes a band of tiles at a time.
    int plane;       ///< From one point to the next.
    int biased;      ///< Not 0: IN2 has the f32 bias.
    int products;    ///< The points that have one.

    // For "plain_sums.inc": the input picture, and the window.
    int source_height;
    int source_width;
    int depth;
    int pad_y;
    int pad_x;
    int taps_y;
    int taps_x;
    int weight_stride;  ///< From one term to the next.
};

/// Each item's channels: LANES, or 1, which needs a quarter of a GPU's registers.
#define ITEM_CHANNELS GPU_CONSTANT(0)
#define PICTURE_TYPE GPU_CONSTANT(1)        ///< Of the input.
#define UNTRANSFORMED_TYPE GPU_CONSTANT(7)  ///< Of the weights that "plain_sums.inc" reads.

/// Winograd's tile. An axis has 1, 4, 6 or 8 points.
#define POINTS_Y GPU_CONSTANT(2)
#define POINTS_X GPU_CONSTANT(3)
#define MOST_POINTS 8

/// The results of a work-item of the last stage: down, across and in all.
#define OUTPUTS_Y GPU_CONSTANT(4)
#define OUTPUTS_X GPU_CONSTANT(5)
#define OUTPUT_COUNT GPU_CONSTANT(6)

/// Winograd's points are 0, pairs of these and their negatives, and infinity. Those of 6 points
/// round less than the usual 1 and 2 do, and their products are still exact in binary.
#define WINOGRAD_POINT(points, pair) \
    ((points) == 6 ? ((pair) == 0 ? 0.625f : 1.5f) : (pair) == 0 ? 1.0f : (pair) == 1 ? 2.0f : 0.5f)

/// One pass of a Stockham FFT along an axis of the points.
struct fft_pass_parameters {
    int channels;
    int done;    ///< The product of the earlier passes' radices.
    int live;    ///< Inputs from here on are zero, and are not read.
    int wanted;  ///< Outputs from here on are not written.
    int point_stride;
    int line_stride;
    float direction;  ///< The sign of the exponent.
};
#define RADIX GPU_CONSTANT(2)

/// Transforms packed weights [panel, tap, term, column] into [point, panel, term, column]. IN1 has
/// a complex factor for each point and tap along x, and then the same along y.
struct transform_weights_parameters {
    int depth;
    int panel_columns;
    int panels;
    int real_columns;  ///< FFT: the later columns make imaginary parts. Otherwise all.
    int taps_y;
    int taps_x;
    int points_y;
    int points_x;
    int terms;  ///< `depth`; for FFT twice that, of which the later multiply imaginary parts.
};

#endif
