/// A GPU whose clock and faults the test decides, with one op: y = x * weights, element by element.
/// A choice is its `tile[0]`, from 1, the standard, to `TILES`.
#ifndef TENON_TESTS_SIMULATED_GPU_H
#define TENON_TESTS_SIMULATED_GPU_H

#include "op.h"

enum { TILES = 6, COLUMNS = 64, ROWS = 32, ELEMENTS = COLUMNS * ROWS };

typedef enum fault {
    SOUND,
    ONE_ELEMENT_OFF,  ///< By 1%.
    ONE_ELEMENT_UNWRITTEN,
    ROUNDS_OTHERWISE,  ///< No fault: every element is off by one part in a million.
    DOES_NOT_COMPILE,
} fault;

typedef struct simulation {
    tn_host host;

    // What a test sets.
    const char* user_data;
    const char* shipped_data;
    double tile_cost[TILES + 1];  ///< Factors on the time; 0 stands for 1.
    fault tile_fault[TILES + 1];
    uint32_t special_local[3];  ///< A local size with its own cost and fault, under `special_tile`.
    int32_t special_tile;       ///< 0: under every tile.
    double special_cost;
    fault special_fault;
    double noise;     ///< Each sample takes up to this share longer, at random.
    double speed_up;  ///< The device gets faster by this share with each sample.
    uint32_t seed;
    int extra_launches;      ///< The recipe repeats its launch.
    int measurements_left;   ///< How often `may_measure` agrees; 0 for always.
    int failing_allocation;  ///< Counted from 1.

    // What happened.
    tn_status status;
    int32_t tile;
    uint32_t local[3];
    tn_message saved;
    tn_message notices;
    tn_message locals_compiled;  ///< Each as "X,Y,Z ".
    int samples;
    int tile_samples[TILES + 1];
    int packs_kept;  ///< By the host, for the life of the model.
    int allocations;
    int most_buffers;

    // The device's state.
    int buffers;
    int blocks;
    double clock_ns;
    double slowness;
    struct {
        void* data;
        void (*release)(void* packed);
    } packs[TILES];
} simulation;

/// Opens the device, gets the op's recipe at `level`, saves, and closes. It fails the test if
/// anything has leaked.
simulation simulate(simulation given, tn_tuning_level level);

#endif
