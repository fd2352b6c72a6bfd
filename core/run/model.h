/// The inside of a model.
#ifndef TENON_CORE_MODEL_H
#define TENON_CORE_MODEL_H

#include <tenon/model.h>

#include "base/file_set.h"
#include "registry/registry.h"
#include "run/bytecode.h"

struct tn_model {
    tn_references references;
    tn_runtime* runtime;
    tn_runtime_host host;
    tn_module* reader;  ///< NULL without one.
    tn_file_set files;
    tn_source* source;
    tn_bytecode code;
    tn_lock lock;  ///< Held while a program is made, so that one `emit` runs at a time.
    tn_model_info info;
};

#endif
