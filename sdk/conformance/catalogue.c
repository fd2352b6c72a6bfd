#include "catalogue.h"

#include <stdlib.h>

#include "contract/contract.h"
#include "families.h"
#include "reproducer/bundle.h"

static void add_check(catalogue* list, const contract_check* check) {
    if (check->level > list->level) return;
    test_case test = {.layer = CONTRACT_LAYER, .type = TYPE_COUNT, .check = check};
    if (check->run) {
        catalogue_add(list, &test, CONTRACT_LAYER "/%s", check->name);
        return;
    }
    for (test.subject = next_layer(""); test.subject; test.subject = next_layer(test.subject)) {
        catalogue_add(list, &test, CONTRACT_LAYER "/%s_%s", check->name, test.subject);
    }
}

tn_status catalogue_create(conform_level level, catalogue* out_catalogue, tn_message* why) {
    *out_catalogue = (catalogue){.level = level};
    families_spell_out(out_catalogue);
    for (const contract_check* check = contract_checks; check->name; check++) {
        add_check(out_catalogue, check);
    }
    if (!out_catalogue->is_incomplete) return TN_OK;
    free(out_catalogue->cases);
    *out_catalogue = (catalogue){0};
    return tn_fail(why, TN_NO_MEMORY, "out of memory for the cases");
}

tn_status catalogue_for(const conform_settings* settings, catalogue* out_catalogue,
                        tn_message* why) {
    if (!settings->reproducer) return catalogue_create(settings->level, out_catalogue, why);
    if (is_bundle(settings->reproducer))
        return bundle_list(settings->reproducer, out_catalogue, why);
    test_case* only = malloc(sizeof *only);
    if (!only) return tn_fail(why, TN_NO_MEMORY, "out of memory");
    *only = (test_case){.name = "reproducer/step", "reproducer", TYPE_COUNT};
    *out_catalogue = (catalogue){.count = 1, .cases = only};
    return TN_OK;
}
