#include "plan/table.h"

#include <stdlib.h>

#include "base/allocation.h"
#include "base/json.h"
#include "base/report.h"

enum {
    NUMBER,
    COST,
    TIME,
    DISPATCH,
    SUPPORTED,
    STAGE,
    PARTITION,
    OP,
    OUTPUT,
    WORKLOAD,
    NAME,
    COLUMNS
};

typedef struct table_row {
    char* cells[COLUMNS];
} table_row;

static char* integer_cell(const json_t* number) {
    return json_is_integer(number) ? format_text("%lld", (long long)json_integer_value(number))
                                   : allocate(1, 1);
}

static table_row describe_entry(size_t index, const char* key, const json_t* entry) {
    const json_t* cost = json_object_get(entry, "cost");
    const json_t* source = json_object_get(entry, "source");
    char time[32];
    return (table_row){{
        [NUMBER] = format_text("%zu", index),
        [COST] = json_is_number(cost) ? format_text("%.2f%%", json_number_value(cost))
                                      : format_text("-"),
        [TIME] = format_text("%s", describe_time(json_object_get(entry, "estimated_us"), time)),
        [DISPATCH] = format_text("%s", member_text(entry, "dispatch")),
        [SUPPORTED] = plan_join(json_object_get(entry, "supported")),
        [STAGE] = integer_cell(json_object_get(entry, "stage")),
        [PARTITION] = integer_cell(json_object_get(entry, "partition")),
        [OP] = format_text("%s", member_text(entry, "op")),
        [OUTPUT] = format_text("%s", member_text(entry, "output")),
        [WORKLOAD] = format_text("%s", json_is_true(json_object_get(entry, "lowered"))
                                           ? "(lowered)"
                                           : member_text(entry, "workload")),
        [NAME] = json_array_size(source) ? plan_join(source) : format_text("%s", key),
    }};
}

/// A column of width 0 is left out.
static void print_row(const char* const* cells, const int* widths) {
    for (int column = 0; column < NAME; column++) {
        if (widths[column] == 0) continue;
        const int padding = widths[column] - (int)strlen(cells[column]);
        printf("%*s", column <= TIME ? padding : 0, "");
        print_untrusted(cells[column], stdout);
        printf("%*s  ", column <= TIME ? 0 : padding, "");
    }
    print_untrusted(cells[NAME], stdout);
    putchar('\n');
}

/// By backend, the reasons that all entries have, such as that of a driver that was not started.
static json_t* common_reasons(json_t* document) {
    json_t* common = NULL;
    const char* key;
    json_t* entry;
    json_object_foreach(document, key, entry) {
        json_t* declined = json_object_get(entry, "declined");
        if (!common) common = json_is_object(declined) ? json_copy(declined) : json_object();
        const char* backend;
        json_t* reason;
        void* next;
        json_object_foreach_safe(common, next, backend, reason) {
            if (!json_equal(reason, json_object_get(declined, backend)))
                json_object_del(common, backend);
        }
    }
    return common;
}

/// Leaves out the backends in `omitted`, which may be NULL.
static void print_reasons(json_t* declined, const json_t* omitted, int indent, const char* lead) {
    const char* backend;
    json_t* reason;
    json_object_foreach(declined, backend, reason) {
        if (json_object_get(omitted, backend)) continue;
        printf("%*s%s on ", indent, "", lead);
        print_untrusted(backend, stdout);
        fputs(": ", stdout);
        print_untrusted(member_text(declined, backend), stdout);
        putchar('\n');
    }
}

static void print_summary(json_t* document, json_t* common) {
    json_t* lines = plan_summary_lines(document);
    putchar('\n');
    print_reasons(common, NULL, 0, "nothing");
    for (size_t i = 0; i < json_array_size(lines); i++) {
        print_untrusted(json_string_value(json_array_get(lines, i)), stdout);
        putchar('\n');
    }
    json_decref(lines);
}

void plan_table_print(json_t* document) {
    static const char* const titles[COLUMNS] = {"#",         "cost",     "time", "dispatch",
                                                "supported", "stage",    "part", "op",
                                                "output",    "workload", "node"};
    table_row* rows = allocate(json_object_size(document), sizeof *rows);
    int widths[COLUMNS] = {0};
    size_t index = 0;
    const char* key;
    json_t* entry;
    json_object_foreach(document, key, entry) {
        rows[index] = describe_entry(index, key, entry);
        for (int column = 0; column < COLUMNS; column++) {
            const int length = (int)strlen(rows[index].cells[column]);
            if (length && !widths[column]) widths[column] = (int)strlen(titles[column]);
            if (length > widths[column]) widths[column] = length;
        }
        index++;
    }
    json_t* common = json_object_size(document) > 1 ? common_reasons(document) : NULL;
    print_row(titles, widths);
    index = 0;
    json_object_foreach(document, key, entry) {
        print_row((const char* const*)rows[index].cells, widths);
        print_reasons(json_object_get(entry, "declined"), common, widths[NUMBER] + 4, "not");
        for (int column = 0; column < COLUMNS; column++) free(rows[index].cells[column]);
        index++;
    }
    free(rows);
    print_summary(document, common);
    json_decref(common);
}
