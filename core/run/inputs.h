/// Whether a caller's tensor can be a model's input.
#ifndef TENON_CORE_INPUTS_H
#define TENON_CORE_INPUTS_H

#include <tenon/symbols.h>

/// Fails as `tn_context_set_input` does, with a message that names the input.
tn_status tn_check_input(const tn_tensor* declared, const tn_symbols* symbols,
                         const tn_tensor* value, tn_message* why);

#endif
