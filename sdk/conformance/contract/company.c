#include "company.h"

bool blame_company(rig* owner, const draft* original, const case_result* failure, diagnosis kind,
                   const char* circumstances, case_result* result) {
    const tn_compile_options options = serial_options(owner);
    case_result alone = {0};
    numeric_try(owner, original, &options, &alone);
    if (!adopt_failure(result, &alone)) return false;
    snprintf(result->graph, sizeof result->graph, "%s: %s", original->test->name, failure->graph);
    adopt_failure(result, failure);
    return blame(result, kind, circumstances);
}

/// Runs the original with as many of the siblings as fit. Returns their number.
static size_t try_together(rig* owner, const draft* original, const sibling* siblings, size_t count,
                           case_result* out_result) {
    const tn_compile_options options = serial_options(owner);
    merger joined = merger_begin(original);
    merger_add(&joined, original);
    size_t taken = 0;
    for (; taken < count && merger_has_room(&joined, siblings[taken].variant, 0); taken++)
        merger_add(&joined, siblings[taken].variant);
    *out_result = (case_result){0};
    if (taken) numeric_try(owner, joined.graph, &options, out_result);
    draft_destroy(joined.graph);
    return taken;
}

static bool is_fault(const case_result* result) {
    return result->outcome == OUTCOME_FAILED && result->diagnosis != NO_REFERENCE;
}

static bool try_in_pairs(rig* owner, const draft* original, const sibling* siblings, size_t count,
                         diagnosis kind, case_result* result) {
    for (size_t i = 0; i < count; i++) {
        case_result pair;
        try_together(owner, original, &siblings[i], 1, &pair);
        if (!is_fault(&pair)) continue;
        char words[160];
        snprintf(words, sizeof words, "in one graph with a copy that %s", siblings[i].words);
        return blame_company(owner, original, &pair, kind, words, result);
    }
    return true;
}

bool try_siblings(rig* owner, const draft* original, sibling* siblings, size_t count,
                  diagnosis kind, case_result* result) {
    bool right = true;
    // One graph for many is cheaper. Pairs then say which of them was refused, or went wrong.
    for (size_t first = 0, taken = 0; first < count && right; first += taken ? taken : 1) {
        case_result all;
        taken = try_together(owner, original, siblings + first, count - first, &all);
        if (all.outcome == OUTCOME_PASSED) continue;
        right = try_in_pairs(owner, original, siblings + first, taken, kind, result);
        if (!right || !is_fault(&all)) continue;
        right = blame_company(owner, original, &all, kind,
                              "in one graph with several similar copies", result);
    }
    for (size_t i = 0; i < count; i++) draft_destroy(siblings[i].variant);
    return right;
}
