/// The report for a customer: one HTML page that needs no other file, and has no script.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/json.h"
#include "base/markup.h"
#include "embedded.h"
#include "precisions.h"
#include "tally.h"

typedef struct page {
    const tally* results;
    const plugin_identity* plugin;
    FILE* out;
} page;

/// `before` and `after` are markup, and `text` is not.
static void put(const page* p, const char* before, const char* text, const char* after) {
    fputs(before, p->out);
    print_markup(text, p->out);
    fputs(after, p->out);
}

TN_PRINTF(3) static void put_fact(const page* p, const char* name, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char* text = format_text_list(format, arguments);
    va_end(arguments);
    put(p, "<dt>", name, "</dt>");
    put(p, *text ? "<dd>" : "<dd class=\"note\">", *text ? text : "not stated", "</dd>\n");
    free(text);
}

static void put_code(const page* p, const char* name, const char* text) {
    if (!text || !*text) return;
    put(p, "<dt>", name, "</dt>");
    put(p, "<dd><code>", text, "</code></dd>\n");
}

static void put_verdict(const page* p, const json_t* limits) {
    const counts* all = &p->results->all;
    if (json_array_size(limits)) {
        fputs(
            "<div class=\"verdict warn\"><strong>Partial run.</strong> It does not show that the "
            "backend conforms.<ul>",
            p->out);
        for (size_t i = 0; i < json_array_size(limits); i++)
            put(p, "<li>", json_string_value(json_array_get(limits, i)), "</li>");
        fputs("</ul></div>\n", p->out);
    }
    if (all->failed) {
        fprintf(p->out,
                "<div class=\"verdict bad\"><strong>Failed.</strong> %u of the %u cases that ran "
                "<a href=\"#failures\">failed</a>.</div>\n",
                all->failed, all->failed + all->passed);
    } else if (!all->passed) {
        fputs(
            "<div class=\"verdict bad\"><strong>Not passed.</strong> The backend ran none of "
            "the cases.</div>\n",
            p->out);
    } else if (!json_array_size(limits)) {
        fprintf(p->out,
                "<div class=\"verdict good\"><strong>Passed.</strong> The backend passed all %u "
                "cases that it supports at the %s level%s.</div>\n",
                all->passed, level_name(p->results->run.settings->level),
                all->relaxed || all->inexact
                    ? ", with <a href=\"#precision\">less than full precision</a>"
                    : "");
    }
}

/// Tenon answers some cases alone, which says nothing of a backend's support for their layer.
static bool has_run(const counts* sums) {
    return sums->passed > sums->idle || sums->failed;
}

static void put_figures(const page* p) {
    const tally* results = p->results;
    const counts* all = &results->all;
    size_t covered = 0;
    size_t asked = 0;
    for (size_t i = 0; i < results->layer_count; i++) {
        const layer_tally* layer = &results->layers[i];
        if (strcmp(layer->name, CONTRACT_LAYER) == 0) continue;
        covered += has_run(&layer->all);
        asked += has_run(&layer->all) || layer->all.unsupported;
    }
    fprintf(p->out,
            "<div class=\"figures\"><div><b>%u</b> passed</div><div><b>%u</b> failed</div>"
            "<div><b>%u</b> unsupported</div><div><b>%u</b> passed through lowering</div>"
            "<div><b>%zu of %zu</b> layers ran</div></div>\n",
            all->passed, all->failed, all->unsupported, all->lowered, covered, asked);
}

static void put_plugin_facts(const page* p) {
    const plugin_identity* plugin = p->plugin;
    fputs("<section><h3>Plugin</h3><dl>\n", p->out);
    put_fact(p, "Id", "%s", plugin->id);
    put_fact(p, "Version", "%s", plugin->version);
    put_fact(p, "ABI", "built for %u.%u, knows the ops of %u.%u", plugin->abi_major,
             plugin->abi_minor, plugin->abi_major, plugin->known_minor);
    put_code(p, "File", plugin->path);
    put_code(p, "SHA-256", plugin->sha256);
    fputs("</dl></section>\n<section><h3>Platform</h3><dl>\n", p->out);
    put_fact(p, "Device", "%s%s", plugin->device,
             plugin->device_flags & TN_DEVICE_SOFTWARE ? " (emulated in software)" : "");
    put_fact(p, "Driver", "%s", plugin->driver);
    put_fact(p, "System", "%s, %s", plugin->system, plugin->machine);
    put_fact(p, "Threads", "%u", plugin->threads);
    put_code(p, "Via", p->results->run.way.via);
    fputs("</dl></section>\n", p->out);
}

static void put_facts(const page* p) {
    const tally* results = p->results;
    const conform_settings* settings = results->run.settings;
    fputs("<div class=\"facts\">\n", p->out);
    if (*p->plugin->id) put_plugin_facts(p);
    fputs("<section><h3>Run</h3><dl>\n", p->out);
    put_fact(p, "Tenon", "%s, ABI %d.%d", tn_version(), TN_ABI_MAJOR, TN_ABI_MINOR);
    put_fact(p, "Date", "%s", results->date);
    put_fact(p, "Duration", "%.1f s", results->seconds);
    put_fact(p, "Level", "%s", level_name(settings->level));
    put_fact(p, "Seed", "%" PRIu64, settings->seed);
    put_fact(p, "Filter", "%s", settings->filter ? settings->filter : "none");
    char* options = tally_option_words(results);
    put_fact(p, "Options", "%s", *options ? options + 1 : "the defaults");
    free(options);
    fputs("</dl></section>\n</div>\n", p->out);
    char* command = tally_repeat_command(results, NULL);
    put(p, "<p class=\"note\">To repeat it: <code>", command, "</code></p>\n");
    free(command);
}

static void put_precision(const page* p) {
    const counts* all = &p->results->all;
    json_t* entries = json_precisions(p->plugin->precisions, TN_COUNT(p->plugin->precisions));
    const bool one_step = p->plugin->flags & TN_BACKEND_WITHIN_ONE_STEP;
    fputs("<h2 id=\"precision\">Precision</h2>\n", p->out);
    if (json_array_size(entries)) {
        fprintf(p->out,
                "<p>The backend declares less precision for these ops. %u cases passed with "
                "tolerances that were derived from that.</p>\n<table class=\"words\"><thead><tr>"
                "<th>ops</th><th>declared precision</th></tr></thead><tbody>\n",
                all->relaxed);
        for (size_t i = 0; i < json_array_size(entries); i++) {
            char* ops = precision_entry_ops(json_array_get(entries, i));
            put(p, "<tr><td>", ops, "</td>");
            put(p, "<td>", member_text(json_array_get(entries, i), "description"), "</td></tr>\n");
            free(ops);
        }
        fputs("</tbody></table>\n", p->out);
    } else if (!one_step) {
        fputs("<p>The backend declares no loss of precision.</p>\n", p->out);
    }
    if (one_step)
        fputs("<p>The backend declares that quantized results may be one step off.</p>\n", p->out);
    if (p->results->run.settings->allow)
        fputs("<p>The run's options allow less precision, which widens tolerances.</p>\n", p->out);
    if (one_step || all->inexact) {
        fprintf(p->out, "<p>%u quantized cases passed, but not bit for bit.</p>\n", all->inexact);
    }
    json_decref(entries);
}

static void put_failure(const page* p, const tallied_case* entry) {
    put(p, "<div class=\"failure\"><p><b>", entry->test->name, "</b> ");
    put(p, "<span class=\"bad\">", diagnosis_name(entry->result.diagnosis), "</span></p><dl>\n");
    put_fact(p, "Found", "%s", entry->result.message);
    put_code(p, "Case", entry->result.graph);
    char* command = tally_repeat_command(p->results, entry->test);
    put_code(p, "Repeat", command);
    free(command);
    fputs("</dl></div>\n", p->out);
}

/// A fault shows in many cases of a layer, so all but the first are folded away.
static void put_failures(const page* p) {
    const tallied_case* entry = p->results->cases;
    fputs("<h2 id=\"failures\">Failures</h2>\n", p->out);
    for (size_t i = 0; i < p->results->layer_count; i++) {
        const layer_tally* layer = &p->results->layers[i];
        uint32_t shown = 0;
        for (uint32_t left = counts_total(&layer->all); left > 0; left--, entry++) {
            if (entry->result.outcome != OUTCOME_FAILED) continue;
            if (shown++ == 1) {
                fprintf(p->out, "<details><summary>%u more in ", layer->all.failed - 1);
                put(p, "", layer->name, "</summary>\n");
            }
            put_failure(p, entry);
        }
        if (shown > 1) fputs("</details>\n", p->out);
    }
}

static void put_coverage_cell(const page* p, const counts* sums) {
    const uint32_t total = counts_total(sums);
    if (!total) {
        fputs("<td></td>", p->out);
    } else if (sums->failed) {
        fprintf(p->out, "<td class=\"cell bad\"><b>%u failed</b></td>", sums->failed);
    } else if (!has_run(sums) && sums->unsupported) {
        fputs("<td class=\"cell none\">&ndash;</td>", p->out);
    } else if (sums->unsupported) {
        fprintf(p->out, "<td class=\"cell part\">%u/%u</td>", sums->passed, total);
    } else {
        fprintf(p->out, "<td class=\"cell %s\">%u%s</td>", sums->lowered ? "low" : "good", total,
                sums->lowered ? "*" : "");
    }
}

/// Names the layers without a row that have, or do not have, declined cases.
static void put_other_layers(const page* p, bool declined, const char* opening) {
    size_t count = 0;
    for (size_t i = 0; i < p->results->layer_count; i++) {
        const layer_tally* layer = &p->results->layers[i];
        if (has_run(&layer->all) || (layer->all.unsupported > 0) != declined) continue;
        put(p, count++ ? ", " : opening, layer->name, "");
    }
    if (count) fputs(".</p>\n", p->out);
}

static void put_coverage(const page* p) {
    fputs(
        "<h2>Coverage</h2>\n<p>Results are compared with those of Tenon's reference backend. "
        "A case that the backend declines is no failure: Tenon runs such a node elsewhere. "
        "The row &ldquo;contract&rdquo; has the checks of the plugin's behaviour.</p>\n"
        "<p class=\"key\"><span class=\"good\">12: all passed</span>"
        "<span class=\"low\">12*: all passed, some as simpler ops</span>"
        "<span class=\"part\">8/12: passed, and the rest declined</span>"
        "<span class=\"none\">&ndash;: all declined</span><span class=\"bad\">failed</span></p>\n"
        "<div class=\"scroll\"><table><thead><tr><th>layer</th><th>passed</th><th>failed</th>"
        "<th>unsupported</th>",
        p->out);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        put(p, "<th class=\"cell\">", type_columns[i].title, "</th>");
    fputs("</tr></thead><tbody>\n", p->out);
    for (size_t i = 0; i < p->results->layer_count; i++) {
        const layer_tally* layer = &p->results->layers[i];
        if (!has_run(&layer->all)) continue;
        put(p, "<tr><th>", layer->name, "</th>");
        fprintf(p->out, "<td>%u</td><td%s>%u</td><td>%u</td>", layer->all.passed,
                layer->all.failed ? " class=\"bad\"" : "", layer->all.failed,
                layer->all.unsupported);
        for (size_t column = 0; column < COLUMN_COUNT; column++)
            put_coverage_cell(p, &layer->columns[column]);
        fputs("</tr>\n", p->out);
    }
    fputs("</tbody></table></div>\n", p->out);
    put_other_layers(p, true, "<p><b>Not supported:</b> ");
    put_other_layers(p, false, "<p><b>Done by Tenon alone:</b> ");
    if (!p->results->all.idle) return;
    fprintf(p->out,
            "<p class=\"note\">%u of the passed cases, such as those with empty tensors, gave the "
            "backend nothing to compute.</p>\n",
            p->results->all.idle);
}

/// The bar grows from the middle, and reaches the edge at a factor of 32.
static void put_times(const page* p, const char* name, const counts* sums) {
    const double ratio = sums->plugin_ns / sums->cpu_ns;
    const double width = fmin(fabs(log2(ratio)) * 10, 50);
    put(p, "<tr><th>", name, "</th>");
    fprintf(p->out,
            "<td>%u</td><td>%.3f</td><td>%.3f</td><td><b>%.2f</b></td><td class=\"ratio\">"
            "<i%s style=\"margin-left:%.1f%%;width:%.1f%%\"></i></td>",
            sums->timed, sums->plugin_ns / 1e6, sums->cpu_ns / 1e6, ratio,
            ratio < 1 ? " class=\"faster\"" : "", ratio < 1 ? 50 - width : 50, width);
}

static void put_speed(const page* p) {
    const tally* results = p->results;
    fputs("<h2>Speed</h2>\n", p->out);
    if (!results->all.timed) {
        fputs("<p>No case was timed.</p>\n", p->out);
        return;
    }
    bool is_timed[COLUMN_COUNT] = {0};
    for (size_t i = 0; i < results->layer_count * COLUMN_COUNT; i++)
        is_timed[i % COLUMN_COUNT] |=
            results->layers[i / COLUMN_COUNT].columns[i % COLUMN_COUNT].timed > 0;
    put(p, "<p>Each passing case was timed on the backend, and on <b>", p->plugin->cpu_id,
        "</b> on the same machine. The times are sums of each case's shortest run, with its "
        "transfers. A ratio below 1 means that the backend is faster. Many cases are small, so "
        "this does not predict the speed of a model.</p>\n");
    put(p, "<div class=\"scroll\"><table><thead><tr><th>layer</th><th>cases</th><th>",
        p->plugin->id, ", ms</th>");
    put(p, "<th>", p->plugin->cpu_id,
        ", ms</th><th>ratio</th><th class=\"cell\">faster | slower</th>");
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (is_timed[i]) put(p, "<th>", type_columns[i].title, "</th>");
    }
    fputs("</tr></thead><tbody>\n", p->out);
    for (size_t i = 0; i < results->layer_count; i++) {
        const layer_tally* layer = &results->layers[i];
        if (!layer->all.timed) continue;
        put_times(p, layer->name, &layer->all);
        for (size_t column = 0; column < COLUMN_COUNT; column++) {
            const counts* sums = &layer->columns[column];
            if (sums->timed) fprintf(p->out, "<td>%.2f</td>", sums->plugin_ns / sums->cpu_ns);
            if (!sums->timed && is_timed[column]) fputs("<td></td>", p->out);
        }
        fputs("</tr>\n", p->out);
    }
    fputs("</tbody><tfoot>", p->out);
    put_times(p, "all", &results->all);
    fputs("</tr></tfoot></table></div>\n", p->out);
}

void tally_write_page(const tally* self, FILE* file) {
    const page p = {self, &self->run.plugin, file};
    json_t* limits = tally_partial_reasons(self);
    fprintf(file,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<style>\n%s</style>\n",
            embedded_report_style);
    put(&p, "<title>", tally_plugin_name(self),
        json_array_size(limits) ? ": partial conformance report</title>\n"
                                : ": conformance report</title>\n");
    put(&p, "<div class=\"kicker\">Tenon conformance report</div>\n<h1>", tally_plugin_name(self),
        " ");
    put(&p, "<small>", p.plugin->version, "</small></h1>\n");
    put(&p, "<p class=\"note\">", p.plugin->description, "</p>\n");
    put_verdict(&p, limits);
    put_figures(&p);
    put_facts(&p);
    if (*p.plugin->id) put_precision(&p);
    if (self->all.failed) put_failures(&p);
    put_coverage(&p);
    put_speed(&p);
    fputs("</html>\n", file);
    json_decref(limits);
}
