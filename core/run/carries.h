/// Which outputs feed which inputs, from the names in the options.
#ifndef TENON_CORE_CARRIES_H
#define TENON_CORE_CARRIES_H

#include <tenon/compiled.h>

#include "base/region.h"

/// Gives, in `region`, the input of each output or -1; NULL if the options carry nothing.
tn_status tn_match_carries(const tn_model_info* model, const tn_compile_options* options,
                           tn_region* region, const int32_t** out_inputs, tn_message* why);

#endif
