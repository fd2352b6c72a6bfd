#include "tuner/locals.h"

#include "tuner/foreign.h"

/// Doubles the group's sides in turn while it has room for `*items` times as many, and while at
/// most one in `idle_one_in` of the work-items along an axis would be idle.
static void grow_group(const gpu_device* device, const gpu_launch* launch, gpu_group_shape shape,
                       int64_t idle_one_in, uint32_t* items, uint32_t local[3]) {
    // So many neighbours, with a vector each, fill a line of a GPU's cache. That is worth a
    // quarter.
    enum { LINE_ITEMS = 8 };
    int axis = shape == GPU_ALONG_Z ? 2 : shape == GPU_ALONG_Y;
    for (int refusals = 0; *items >= 2 && refusals < 3;) {
        const uint32_t doubled = 2 * local[axis];
        const int64_t extent = launch->arguments.extent[axis];
        const int64_t covered = gpu_steps(extent, doubled) * doubled;
        const int64_t share = axis == 0 && doubled <= LINE_ITEMS ? 4 : idle_one_in;
        const bool grows =
            doubled <= device->limits.most_local[axis] && share * (covered - extent) <= covered;
        if (grows) {
            local[axis] = doubled;
            *items /= 2;
        }
        refusals = grows ? 0 : refusals + 1;
        if (!grows || shape == GPU_EVENLY) axis = (axis + 1) % 3;
    }
}

void gpu_shape_group(const gpu_device* device, const gpu_launch* launch, uint32_t items,
                     gpu_group_shape shape, uint32_t out_local[3]) {
    out_local[0] = out_local[1] = out_local[2] = 1;
    if (!gpu_is_cpu(device)) grow_group(device, launch, shape, 16, &items, out_local);
    grow_group(device, launch, shape, 4, &items, out_local);
}

static void add(const gpu_device* device, const uint32_t local[3], gpu_locals* locals) {
    if (locals->count == GPU_MOST_LOCALS || !gpu_local_fits(device, local)) return;
    for (uint32_t i = 0; i < locals->count; i++) {
        if (memcmp(locals->sizes[i], local, sizeof locals->sizes[i]) == 0) return;
    }
    memcpy(locals->sizes[locals->count++], local, sizeof locals->sizes[0]);
}

/// A group's size and shape, and the first level that tries it.
typedef struct pattern {
    uint32_t items;
    gpu_group_shape shape;
    tn_tuning_level level;
} pattern;

/// Real GPUs run 16 to 64 work-items in step, and hide latency with several such sets in a group.
static const pattern gpu_patterns[] = {
    {128, GPU_ALONG_X, TN_TUNING_RAPID},  {64, GPU_EVENLY, TN_TUNING_RAPID},
    {256, GPU_EVENLY, TN_TUNING_RAPID},   {32, GPU_ALONG_X, TN_TUNING_RAPID},
    {64, GPU_ALONG_X, TN_TUNING_NORMAL},  {256, GPU_ALONG_X, TN_TUNING_NORMAL},
    {128, GPU_EVENLY, TN_TUNING_NORMAL},  {32, GPU_EVENLY, TN_TUNING_NORMAL},
    {16, GPU_ALONG_X, TN_TUNING_NORMAL},  {16, GPU_EVENLY, TN_TUNING_NORMAL},
    {512, GPU_ALONG_X, TN_TUNING_NORMAL}, {512, GPU_EVENLY, TN_TUNING_NORMAL},
    {64, GPU_ALONG_Y, TN_TUNING_NORMAL},  {256, GPU_ALONG_Y, TN_TUNING_NORMAL},
    {64, GPU_ALONG_Z, TN_TUNING_NORMAL},  {0},
};

/// Here a group is a loop on one core: its shape is the order in which the cache is used.
static const pattern cpu_patterns[] = {
    {16, GPU_ALONG_X, TN_TUNING_RAPID},    {16, GPU_ALONG_Y, TN_TUNING_RAPID},
    {256, GPU_EVENLY, TN_TUNING_RAPID},    {1, GPU_ALONG_X, TN_TUNING_NORMAL},
    {4, GPU_ALONG_X, TN_TUNING_NORMAL},    {4, GPU_ALONG_Y, TN_TUNING_NORMAL},
    {16, GPU_EVENLY, TN_TUNING_NORMAL},    {64, GPU_ALONG_X, TN_TUNING_NORMAL},
    {64, GPU_ALONG_Y, TN_TUNING_NORMAL},   {256, GPU_ALONG_X, TN_TUNING_NORMAL},
    {1024, GPU_ALONG_X, TN_TUNING_NORMAL}, {0},
};

static void add_patterns(const gpu_device* device, const gpu_launch* launch, tn_tuning_level level,
                         gpu_locals* locals) {
    const pattern* p = device->family == GPU_CPU_VECTOR ? cpu_patterns : gpu_patterns;
    for (; p->items && p->level <= level; p++) {
        uint32_t local[3];
        gpu_shape_group(device, launch, p->items, p->shape, local);
        add(device, local, locals);
    }
}

enum { LARGEST_DIVISOR = 64, LARGEST_POWER = 1024 };

/// The size after `size` along an axis, or 0: powers of two up to the first that covers the
/// extent, and with `divisors` those of the extent too.
static uint32_t next_size(int32_t extent, uint32_t size, bool divisors) {
    for (size++; size <= LARGEST_POWER && size < 2 * (uint32_t)extent; size++) {
        const bool divides = divisors && size <= LARGEST_DIVISOR && (uint32_t)extent % size == 0;
        if (divides || (size & (size - 1)) == 0) return size;
    }
    return 0;
}

static void add_grid(const gpu_device* device, const gpu_launch* launch, bool divisors,
                     gpu_locals* locals) {
    const int32_t* extent = launch->arguments.extent;
    // No real GPU is filled by smaller groups.
    const uint32_t least = device->family == GPU_CPU_VECTOR ? 1 : 8;
    for (uint32_t z = 1; z; z = next_size(extent[2], z, divisors)) {
        for (uint32_t y = 1; y; y = next_size(extent[1], y, divisors)) {
            for (uint32_t x = 1; x; x = next_size(extent[0], x, divisors)) {
                if (x * y * z >= least) add(device, (const uint32_t[]){x, y, z}, locals);
            }
        }
    }
}

void gpu_list_locals(const gpu_device* device, const gpu_launch* launch, tn_tuning_level level,
                     gpu_locals* out_locals) {
    // 2, 4 or 8 by level.
    out_locals->count = gpu_foreign_locals(device, launch, 1U << level, out_locals->sizes);
    add_patterns(device, launch, level, out_locals);
    if (level < TN_TUNING_EXHAUSTIVE) return;
    add_grid(device, launch, false, out_locals);
    add_grid(device, launch, true, out_locals);
}
