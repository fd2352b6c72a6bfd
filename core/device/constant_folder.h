/// Folds constants by running nodes through the plugin ABI.
#ifndef TENON_CORE_CONSTANT_FOLDER_H
#define TENON_CORE_CONSTANT_FOLDER_H

#include "device/backend.h"
#include "graph/dag.h"

/// Either backend may be closed.
typedef struct tn_backend_folder {
    tn_constant_folder base;
    tn_backend exact;  ///< The reference backend, or else the best host one.
    tn_backend fast;   ///< Takes the large nodes whose result is the same on every backend.
} tn_backend_folder;

void tn_backend_folder_init(tn_backend_folder* folder);

#endif
