/// A compute plan as JSON, in the shape of Core ML's: one object with an entry for each node. The
/// table and the page are drawn from this, so they show any such file.
#ifndef TENON_CLI_PLAN_DOCUMENT_H
#define TENON_CLI_PLAN_DOCUMENT_H

#include <jansson.h>
#include <tenon/plan.h>

enum { PLAN_FORMAT_VERSION = 1 };

/// `model` gives the names of the inputs and their symbols.
json_t* plan_document(const tn_plan* plan, const tn_model_info* model);

/// Reads a plan, checks its entries, and puts them in the order of their numbers.
tn_status plan_read(const char* path, json_t** out_document, tn_message* why);

/// The pins that a plan file asks for. `plan_pins_release` frees them, after a failure too.
typedef struct plan_pins {
    json_t* document;
    tn_pin* pins;
    const tn_pin** pointers;
    uint32_t count;
} plan_pins;

tn_status plan_pins_read(const char* path, plan_pins* out_pins, tn_message* why);
void plan_pins_release(plan_pins* pins);

/// The number that a key starts with; 0 without one.
size_t plan_entry_number(const char* key);

/// The entry's first source node, or else its key.
const char* plan_entry_name(const char* key, const json_t* entry);

/// The strings of an array with ", " between, which the caller frees.
char* plan_join(const json_t* strings);

/// The lines below a plan, as an array of strings: shares, totals, symbols and missing ops.
json_t* plan_summary_lines(json_t* document);

/// Writes "850 ns", "1.2 ms" and so on into `out`, and returns it; "" if `us` is no number.
const char* describe_time(const json_t* us, char out[static 32]);

#endif
