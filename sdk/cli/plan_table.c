#include "plan_table.h"

#include <string.h>

#include "report.h"

enum { NAME, OP, OUTPUT, BACKEND, WORKLOAD, COLUMNS };

typedef struct table_row {
    const char* cells[COLUMNS];
    tn_tensor_text output;
} table_row;

static void describe_node(const tn_plan* plan, const tn_plan_node* placed, table_row* out_row) {
    const tn_node* node = placed->node;
    const char** cells = out_row->cells;
    cells[NAME] = node->name ? node->name : "";
    cells[OP] = node->op_name;
    cells[OUTPUT] =
        node->output_count ? tn_tensor_describe(node->outputs[0], &out_row->output) : "";
    cells[BACKEND] = placed->backend ? placed->backend : "-";
    const tn_plan_step* step = placed->step == TN_NO_STEP ? NULL : plan->steps[placed->step];
    cells[WORKLOAD] = step && step->kind != TN_STEP_VIEW ? step->name : "(no work)";
    if (placed->lowered) cells[WORKLOAD] = "(lowered)";
}

static void print_row(const char* number, const table_row* row, const int* widths, FILE* stream) {
    fprintf(stream, "%4s", number);
    for (int column = 0; column < COLUMNS; column++) {
        fprintf(stream, "  %-*s", column + 1 < COLUMNS ? widths[column] : 0, row->cells[column]);
    }
    fputc('\n', stream);
}

static void print_reasons(const tn_plan_node* placed, FILE* stream) {
    for (uint32_t i = 0; i < placed->verdict_count; i++) {
        const tn_verdict* verdict = placed->verdicts[i];
        if (!verdict->reason) continue;
        fprintf(stream, "%8snot on %s: %s\n", "", verdict->backend, verdict->reason);
    }
}

void plan_table_print(const tn_plan* plan, FILE* stream) {
    const table_row titles = {{"node", "op", "output", "backend", "workload"}};
    int widths[COLUMNS];
    for (int column = 0; column < COLUMNS; column++) {
        widths[column] = (int)strlen(titles.cells[column]);
    }
    table_row row;
    for (uint32_t i = 0; i < plan->node_count; i++) {
        describe_node(plan, plan->nodes[i], &row);
        for (int column = 0; column < COLUMNS; column++) {
            const int length = (int)strlen(row.cells[column]);
            if (length > widths[column]) widths[column] = length;
        }
    }
    print_row("#", &titles, widths, stream);
    for (uint32_t i = 0; i < plan->node_count; i++) {
        char number[16];
        snprintf(number, sizeof number, "%u", i);
        describe_node(plan, plan->nodes[i], &row);
        print_row(number, &row, widths, stream);
        print_reasons(plan->nodes[i], stream);
    }
    char arena[32];
    char transfers[32];
    fprintf(stream, "\nnodes: %u, steps: %u, partitions: %u, memory: %s, transfers: %s\n",
            plan->node_count, plan->step_count, plan->partition_count,
            describe_bytes(plan->arena_bytes, arena),
            describe_bytes(plan->transfer_bytes, transfers));
}
