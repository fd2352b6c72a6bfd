/// The extensions whose files offer nothing else.
#ifndef TENON_GPU_EXTENSIONS_H
#define TENON_GPU_EXTENSIONS_H

#include <tenon/plugin.h>

extern const tn_memory_extension gpu_memory_extension;
extern const tn_grouping_extension gpu_grouping_extension;
extern const tn_layout_extension gpu_layout_extension;
extern const tn_cost_extension gpu_cost_extension;
extern const tn_forecast_extension gpu_forecast_extension;
/// The same, for the API that is used only where the other has no device.
extern const tn_forecast_extension gpu_second_choice_forecast;

#endif
