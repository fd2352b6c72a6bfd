/// Plan files: read, shown as a table and as a page, and turned into pins.
#include "files/writing.h"
#include "plan/page.h"
#include "plan/table.h"
#include "target.h"

void fuzz_start(void) {
    FUZZ_REQUIRE(freopen("/dev/null", "w", stdout));
}

void fuzz_try(const uint8_t* data, size_t size) {
    const char* path = fuzz_file(data, size);
    tn_message why = {""};
    json_t* document = NULL;
    if (!fuzz_succeeded(plan_read(path, &document, &why), &why)) return;
    plan_table_print(document);
    fuzz_succeeded(plan_page_write(document, "plan", "/dev/null", &why), &why);
    files_discard();
    json_decref(document);

    plan_pins pins;
    if (fuzz_succeeded(plan_pins_read(path, &pins, &why), &why)) {
        for (uint32_t i = 0; i < pins.count; i++)
            FUZZ_REQUIRE(pins.pointers[i]->name && pins.pointers[i]->backend);
    }
    plan_pins_release(&pins);
}
