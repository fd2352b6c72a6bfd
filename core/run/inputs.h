/// Whether a caller's tensor can be a model's input.
#ifndef TENON_CORE_INPUTS_H
#define TENON_CORE_INPUTS_H

#include <tenon/model.h>
#include <tenon/symbols.h>

/// Fails as `tn_context_set_input` does, with a message that names the input.
tn_status tn_check_input(const tn_tensor* declared, const tn_symbols* symbols,
                         const tn_tensor* value, tn_message* why);

/// Adds to an error about `inputs` the first symbol that they give two sizes, if there is one. That
/// alone is no error, as exporters reuse names.
void tn_note_unequal_symbol(const tn_model_info* model, const tn_tensor* inputs, tn_message* why);

#endif
