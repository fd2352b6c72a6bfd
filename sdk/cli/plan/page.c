/// The nodes are the rows of a table, and the graph runs down beside them in lanes, as a version
/// history does. That stays readable however many there are.
#include "plan/page.h"

#include <math.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/json.h"
#include "base/markup.h"
#include "embedded.h"
#include "files/writing.h"

/// The first two are as in page.css.
enum {
    ROW_HEIGHT = 26,
    COLOURS = 6,
    LANE_WIDTH = 14,
    WIDEST_GRAPH = 280,
    BAR_WIDTH = 90,
    MOST_RANKED = 5,
};

typedef struct row {
    const char* name;
    json_t* entry;
    double cost;
    int colour;
    size_t number;  ///< Its key's, by which other entries name it as an input.
    size_t lane;
    size_t last_reader;  ///< Its own number if nothing reads it.
} row;

typedef struct page {
    FILE* out;
    row* rows;
    size_t count;
    size_t lanes;
    double highest_cost;
    json_t* colours;   ///< By backend, numbered as they first appear.
    bool is_detailed;  ///< It has Tenon's own members, which Core ML's files lack.
    bool has_reasons;
    bool has_stages;
} page;

static void put_element(const page* p, const char* start, const char* text, const char* end) {
    fputs(start, p->out);
    print_markup(text, p->out);
    fputs(end, p->out);
}

static int against_number(const void* key, const void* item) {
    const size_t number = *(const size_t*)key;
    return (number > ((const row*)item)->number) - (number < ((const row*)item)->number);
}

/// The row that writes input `index` of row `reader`; `reader` if there is none.
static size_t producer_of(const page* p, size_t reader, size_t index) {
    const json_t* input = json_array_get(json_object_get(p->rows[reader].entry, "inputs"), index);
    const size_t number = (size_t)json_integer_value(input);
    const row* producer = bsearch(&number, p->rows, reader, sizeof *p->rows, against_number);
    return json_is_integer(input) && producer ? (size_t)(producer - p->rows) : reader;
}

static size_t input_count(const page* p, size_t reader) {
    return json_array_size(json_object_get(p->rows[reader].entry, "inputs"));
}

static void gather_rows(page* p, json_t* document) {
    json_t* colours = p->colours = json_object();
    const char* key;
    json_t* entry;
    json_object_foreach(document, key, entry) {
        const char* backend = member_text(entry, "dispatch");
        if (!json_object_get(colours, backend)) {
            json_object_set_new(colours, backend,
                                json_integer((json_int_t)json_object_size(colours)));
        }
        const size_t at = p->count++;
        p->rows[at] = (row){plan_entry_name(key, entry),
                            entry,
                            fmax(json_number_value(json_object_get(entry, "cost")), 0),
                            (int)(json_integer_value(json_object_get(colours, backend)) % COLOURS),
                            .number = plan_entry_number(key),
                            .last_reader = at};
        p->highest_cost = fmax(p->highest_cost, p->rows[at].cost);
        for (size_t i = 0; i < input_count(p, at); i++)
            p->rows[producer_of(p, at, i)].last_reader = at;
        p->is_detailed |= json_object_get(entry, "op") != NULL;
        p->has_stages |= json_object_get(entry, "stage") != NULL;
        p->has_reasons |= json_object_size(json_object_get(entry, "declined")) > 0;
    }
}

/// A node takes the first lane that is free, and keeps it until its last reader.
static void assign_lanes(page* p) {
    size_t* busy_until = allocate(p->count, sizeof *busy_until);
    for (size_t at = 0; at < p->count; at++) {
        size_t lane = 0;
        while (busy_until[lane] > at) lane++;
        busy_until[lane] = p->rows[at].last_reader;
        p->rows[at].lane = lane;
        if (lane >= p->lanes) p->lanes = lane + 1;
    }
    free(busy_until);
}

static void put_graph(const page* p) {
    const double pitch = fmin(LANE_WIDTH, (double)WIDEST_GRAPH / (double)(p->lanes + 1));
    fprintf(p->out, "<svg width=\"%.0f\" height=\"%zu\">\n", pitch * (double)(p->lanes + 1),
            p->count * ROW_HEIGHT);
    for (size_t at = 0; at < p->count; at++) {
        const double x = pitch * (double)(p->rows[at].lane + 1);
        const size_t y = at * ROW_HEIGHT + ROW_HEIGHT / 2;
        for (size_t i = 0; i < input_count(p, at); i++) {
            const size_t from = producer_of(p, at, i);
            if (from == at) continue;
            fprintf(p->out, "<path class=\"b%d\" d=\"M%.1f %zuV%zuQ%.1f %zu %.1f %zu\"/>",
                    p->rows[from].colour, pitch * (double)(p->rows[from].lane + 1),
                    from * ROW_HEIGHT + ROW_HEIGHT / 2, y - ROW_HEIGHT / 2,
                    pitch * (double)(p->rows[from].lane + 1), y, x, y);
        }
        fprintf(p->out, "<circle class=\"b%d\" cx=\"%.1f\" cy=\"%zu\" r=\"4.5\"/>\n",
                p->rows[at].colour, x, y);
    }
    fputs("</svg>\n", p->out);
}

static void put_list_cell(const page* p, const json_t* strings, const char* otherwise) {
    char* text = plan_join(strings);
    put_element(p, "<td class=\"name\" title=\"", *text ? text : otherwise, "\">");
    put_element(p, "", *text ? text : otherwise, "</td>");
    free(text);
}

static void put_integer_cell(const page* p, const json_t* number) {
    fputs("<td class=\"number\">", p->out);
    if (json_is_integer(number)) fprintf(p->out, "%lld", (long long)json_integer_value(number));
    fputs("</td>", p->out);
}

static void put_details(const page* p, const json_t* entry) {
    char text[32] = "";
    put_element(p, "<td title=\"", member_text(entry, "workload"), "\">");
    put_element(p, "", member_text(entry, "op"),
                json_is_true(json_object_get(entry, "lowered")) ? " (lowered)</td>" : "</td>");
    put_element(p, "<td>", member_text(entry, "output"), "</td>");
    put_integer_cell(p, json_object_get(entry, "partition"));
    put_element(p, "<td class=\"number\">",
                describe_time(json_object_get(entry, "estimated_us"), text), "</td>");
}

static void put_reasons(const page* p, json_t* declined) {
    const char* backend;
    json_t* reason;
    fputs("<td class=\"why\">", p->out);
    json_object_foreach(declined, backend, reason) {
        put_element(p, "<b>", backend, ":</b> ");
        put_element(p, "", member_text(declined, backend), " ");
    }
    fputs("</td>", p->out);
}

static void put_row(const page* p, size_t at) {
    const row* r = &p->rows[at];
    const json_t* entry = r->entry;
    const bool is_edge =
        at && strcmp(member_text(entry, "dispatch"), member_text(r[-1].entry, "dispatch")) != 0;
    fprintf(p->out, "<tr id=\"n%zu\" class=\"b%d%s\"><td class=\"number\">%zu</td>", at, r->colour,
            is_edge ? " edge" : "", at);
    put_list_cell(p, json_object_get(entry, "source"), r->name);
    put_element(p, "<td><span class=\"chip\">", member_text(entry, "dispatch"), "</span></td>");
    put_list_cell(p, json_object_get(entry, "supported"), "");
    if (p->has_stages) put_integer_cell(p, json_object_get(entry, "stage"));
    if (p->is_detailed) put_details(p, entry);
    if (json_is_number(json_object_get(entry, "cost"))) {
        fprintf(p->out,
                "<td class=\"number\">%.2f%%</td><td><span class=\"bar\" "
                "style=\"width:%.1fpx\"></span></td>",
                r->cost, r->cost > 0 ? BAR_WIDTH * r->cost / p->highest_cost : 0);
    } else {
        fputs("<td></td><td></td>", p->out);
    }
    if (p->has_reasons) put_reasons(p, json_object_get(entry, "declined"));
    fputs("</tr>\n", p->out);
}

/// The whole run as one bar, in order. Each node is as wide as its cost, or all are alike.
static void put_strip(const page* p, bool by_cost) {
    fprintf(p->out, "<div class=\"strip\"><span>by %s</span>", by_cost ? "cost" : "node");
    for (size_t at = 0; at < p->count; at++) {
        fprintf(p->out, "<a href=\"#n%zu\" class=\"b%d\" style=\"flex:%g\" ", at,
                p->rows[at].colour, by_cost ? p->rows[at].cost : 1);
        put_element(p, "title=\"", p->rows[at].name, "\"></a>\n");
    }
    fputs("</div>\n", p->out);
}

static int by_falling_cost(const void* left, const void* right) {
    const row* a = *(const row* const*)left;
    const row* b = *(const row* const*)right;
    return a->cost == b->cost ? (a > b) - (a < b) : (a->cost < b->cost) - (a->cost > b->cost);
}

static void put_costliest(const page* p) {
    const row** ranked = allocate(p->count, sizeof *ranked);
    for (size_t at = 0; at < p->count; at++) ranked[at] = &p->rows[at];
    qsort(ranked, p->count, sizeof *ranked, by_falling_cost);
    fputs("<section><h2>Costliest nodes</h2>\n<ul>\n", p->out);
    for (size_t i = 0; i < p->count && i < MOST_RANKED; i++) {
        fprintf(p->out, "<li class=\"b%d\"><span class=\"figure\">%.1f%%</span> ",
                ranked[i]->colour, ranked[i]->cost);
        put_element(p, "<span class=\"chip\">", member_text(ranked[i]->entry, "dispatch"),
                    "</span> ");
        fprintf(p->out, "<a href=\"#n%zu\">", (size_t)(ranked[i] - p->rows));
        put_element(p, "", ranked[i]->name, "</a></li>\n");
    }
    fputs("</ul></section>\n", p->out);
    free(ranked);
}

/// For each "backend: reason", how many nodes have it and the first of them.
static json_t* count_reasons(const page* p) {
    json_t* counts = json_object();
    for (size_t at = p->count; at-- > 0;) {
        json_t* declined = json_object_get(p->rows[at].entry, "declined");
        const char* backend;
        json_t* reason;
        json_object_foreach(declined, backend, reason) {
            char* words = format_text("%s: %s", backend, member_text(declined, backend));
            const json_int_t count =
                json_integer_value(json_array_get(json_object_get(counts, words), 0));
            json_object_set_new(counts, words, json_pack("[I, I]", count + 1, (json_int_t)at));
            free(words);
        }
    }
    return counts;
}

static void put_commonest_reasons(const page* p) {
    json_t* counts = count_reasons(p);
    fputs("<section><h2>Commonest reasons for declining</h2>\n<ul>\n", p->out);
    for (int i = 0; i < MOST_RANKED && json_object_size(counts); i++) {
        const char* commonest = "";
        long long most = 0;
        const char* words;
        json_t* tally;
        json_object_foreach(counts, words, tally) {
            if (json_integer_value(json_array_get(tally, 0)) < most) continue;
            most = json_integer_value(json_array_get(tally, 0));
            commonest = words;
        }
        fprintf(
            p->out, "<li><span class=\"figure\">%lld &times;</span> <a href=\"#n%lld\" ", most,
            (long long)json_integer_value(json_array_get(json_object_get(counts, commonest), 1)));
        put_element(p, "title=\"", commonest, "\">");
        put_element(p, "", commonest, "</a></li>\n");
        json_object_del(counts, commonest);
    }
    fputs("</ul></section>\n", p->out);
    json_decref(counts);
}

/// The first lines are the backends' shares, in the order of their colours, so they are the legend.
static void put_summary(const page* p, json_t* document) {
    json_t* lines = plan_summary_lines(document);
    fputs("<ul class=\"summary\">\n", p->out);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        if (i < json_object_size(p->colours)) {
            fprintf(p->out, "<li class=\"legend b%zu\">", i % COLOURS);
        } else {
            fputs("<li>", p->out);
        }
        put_element(p, "", json_string_value(json_array_get(lines, i)), "</li>\n");
    }
    fputs("</ul>\n", p->out);
    json_decref(lines);
}

static void put_nodes(const page* p) {
    fputs("<h2>All nodes</h2>\n<div class=\"nodes\">\n", p->out);
    put_graph(p);
    fprintf(p->out,
            "<table><thead><tr><th class=\"number\">#</th><th>node</th><th>dispatch</th>"
            "<th>supported</th>%s%s<th class=\"number\">cost</th><th></th>%s</tr></thead><tbody>\n",
            p->has_stages ? "<th class=\"number\">stage</th>" : "",
            p->is_detailed ? "<th>op</th><th>output</th><th class=\"number\">part</th>"
                             "<th class=\"number\">time</th>"
                           : "",
            p->has_reasons ? "<th>declined</th>" : "");
    for (size_t at = 0; at < p->count; at++) put_row(p, at);
    fputs("</tbody></table>\n</div>\n", p->out);
}

static void put_page(const page* p, json_t* document, const char* title) {
    fprintf(p->out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<style>\n%s</style>\n",
            embedded_page_style);
    put_element(p, "<title>", title, "</title>\n");
    put_element(p, "<h1>Compute plan of ", title, "</h1>\n");
    put_strip(p, true);
    put_strip(p, false);
    put_summary(p, document);
    fputs("<div class=\"rankings\">\n", p->out);
    put_costliest(p);
    if (p->has_reasons) put_commonest_reasons(p);
    fputs("</div>\n", p->out);
    put_nodes(p);
    fputs("</html>\n", p->out);
}

tn_status plan_page_write(json_t* document, const char* title, const char* path, tn_message* why) {
    page p = {0};
    TN_TRY(file_create(path, &p.out, why));
    p.rows = allocate(json_object_size(document), sizeof *p.rows);
    gather_rows(&p, document);
    assign_lanes(&p);
    const char* slash = strrchr(title, '/');
    put_page(&p, document, slash ? slash + 1 : title);
    json_decref(p.colours);
    free(p.rows);
    return file_finish(why);
}
