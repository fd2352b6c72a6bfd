/// Where a model's external data may lie. A model may come from anywhere, so it must not be able
/// to make Tenon read the user's other files.
#ifndef TENON_ONNX_DATA_PATH_H
#define TENON_ONNX_DATA_PATH_H

#include <limits.h>
#include <tenon/status.h>

/// The real path of the file that the model names as `location`. It must be below the model's
/// folder; or, where both are links as in a Hugging Face cache, where the model's link leads.
tn_status onnx_resolve_data_path(const char* model_path, const char* location,
                                 char out_path[PATH_MAX], tn_message* why);

#endif
