/// The tables of resized workloads. The host would keep each size's for as long as the workload, so
/// these last only while a recipe holds them. Equal ones are uploaded once, for all layers.
#ifndef TENON_GPU_SHARED_TABLES_H
#define TENON_GPU_SHARED_TABLES_H

#include "recipe.h"

/// As `gpu_table`.
gpu_view gpu_hold_table(gpu_recipe* recipe, const void* data, size_t bytes);

/// Ends the recipe's holds.
void gpu_drop_tables(gpu_recipe* recipe);

#endif
