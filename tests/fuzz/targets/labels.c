/// Label files, as lines or JSON: read, and fitted to about as many classes as they have.
#include "files/labels.h"

#include "target.h"

void fuzz_start(void) {
}

static void name_classes(const label_list* labels, int64_t classes) {
    const label_fit fit = labels_fit(labels, classes);
    tn_message why = {""};
    if (fit.match == LABELS_DO_NOT_FIT) {
        FUZZ_REQUIRE(labels_misfit(labels, "none", &why) != TN_OK && why.text[0]);
        return;
    }
    for (int64_t i = 0; i < classes; i++) FUZZ_REQUIRE(labels_name(labels, fit, i));
}

void fuzz_try(const uint8_t* data, size_t size) {
    label_list labels;
    tn_message why = {""};
    if (fuzz_succeeded(labels_read(fuzz_file(data, size), &labels, &why), &why)) {
        for (int extra = -1; extra <= 2; extra++)
            name_classes(&labels, (int64_t)labels.count + extra);
    }
    labels_release(&labels);
}
