// Reading a picture's tiles, and writing them. X counts an item's channels, and Y tiles.
#include "epilogue.inc"

// With one channel, a compiler for a GPU drops the other lanes.
FUNCTION vec load_channels(CONTEXT int slot, int type, int index) {
    if (ITEM_CHANNELS == 1) return splat(load_float(slot, type, index));
    return type == TYPE_F16 ? load_aligned_vec_f16(slot, index) : load_aligned_vec(slot, index);
}

FUNCTION void store_point(CONTEXT int index, vec value) {
    if (ITEM_CHANNELS == 1) {
        store_f32(OUT0, index, lane(value, 0));
    } else {
        store_aligned_vec(OUT0, index, value);
    }
}

#ifndef WITHOUT_PICTURE
#define CHANNEL (GLOBAL_X * ITEM_CHANNELS)

// The tile's image, top and left.
FUNCTION int4 place_of_tile(CONTEXT int own) {
    const int tile = parameters.first_tile + own;
    const int line = tile / parameters.tiles_x;
    const int image = line / parameters.tiles_y;
    const int top = (line - image * parameters.tiles_y) * parameters.outputs_y;
    const int left = (tile - line * parameters.tiles_x) * parameters.outputs_x;
    return imake4(image, top - parameters.before_y, left - parameters.before_x, 0);
}

// Negative outside the picture.
FUNCTION int pixel_of_tile(CONTEXT int4 place, int down, int across) {
    const int y = place.y + down;
    const int x = place.z + across;
    const bool inside = uint(y) < uint(parameters.height) && uint(x) < uint(parameters.width);
    return inside ? (place.x * parameters.height + y) * parameters.width + x : -1;
}

FUNCTION vec load_pixel(CONTEXT int4 place, int down, int across) {
    const int pixel = pixel_of_tile(PASS place, down, across);
    if (pixel < 0) return splat(0.0f);
    return load_channels(PASS IN0, PICTURE_TYPE, pixel * parameters.channels + CHANNEL);
}

FUNCTION vec load_bias(CONTEXT int channel) {
    return parameters.biased != 0 ? load_channels(PASS IN2, TYPE_F32, channel) : splat(0.0f);
}

FUNCTION void store_pixel(CONTEXT int4 place, int down, int across, vec value) {
    const int pixel = pixel_of_tile(PASS place, down, across);
    if (pixel < 0) return;
    if (ITEM_CHANNELS == 1) {
        store_result_lanes(PASS pixel, CHANNEL, parameters.channels, 1, value);
    } else {
        store_aligned_result(PASS pixel, CHANNEL, parameters.channels, value);
    }
}
#endif
