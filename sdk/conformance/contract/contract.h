/// The checks of the plugin contract: all that a backend promises beside right numbers.
#ifndef TENON_CONFORMANCE_CONTRACT_H
#define TENON_CONFORMANCE_CONTRACT_H

#include "../rig.h"

/// Which of a layer's cases a check takes as samples, among those that the plugin runs without
/// lowering.
typedef enum sampling {
    // These give one float case and one other.
    ONE_OF_LAYER,
    LARGE_OF_LAYER,
    ONE_OF_EACH_FAMILY,
    // A fault sits in one kernel, so these give small cases of each family in each of its types.
    EACH_KERNEL,
    EACH_KERNEL_WITH_WEIGHTS,
    EACH_KERNEL_WITHOUT_WEIGHTS,
    EACH_KERNEL_SMALL_AND_LARGE,
    /// For a check of many runs. Where each takes a trip to a device, it has one family of a type.
    EACH_HOST_KERNEL,
} sampling;

/// A check has one of the two functions. It starts as passed, and may fail or omit itself.
typedef struct contract_check {
    const char* name;
    void (*run)(rig* owner, case_result* result);
    /// Makes a case for each layer, and is called with some cases of it that the plugin takes.
    void (*run_on_sample)(rig* owner, const test_case* sample, case_result* result);
    sampling samples;
    conform_level level;  ///< The first that has it.
} contract_check;

/// Ends with a row of zeros.
extern const contract_check contract_checks[];

void contract_run(rig* owner, const test_case* test, case_result* result);

#endif
