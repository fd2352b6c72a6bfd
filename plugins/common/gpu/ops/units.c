#include "units.h"

gpu_launch* gpu_add_unit_launch(gpu_recipe* recipe, const char* kernel, int64_t unit,
                                int64_t offsets, int64_t width, int64_t y, int64_t z) {
    const uint32_t lanes = gpu_row_lanes(recipe, width, width * y * z);
    gpu_launch* launch = gpu_add_launch(recipe, kernel, gpu_steps(width, lanes), y, z);
    launch->width = lanes;
    launch->loose = true;
    launch->constants[UNIT_BYTES] = (int32_t)unit;
    launch->constants[UNITS_ALIGNED] = unit == 4 && gpu_is_multiple(recipe, offsets | width, lanes);
    return launch;
}
