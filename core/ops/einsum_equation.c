#include "ops/einsum_equation.h"

#include <string.h>

#include "ops/rules/rules.h"

/// The label of a letter; -1 for any other character.
static int label_of(char letter) {
    if (letter >= 'A' && letter <= 'Z') return TN_MAX_RANK + (letter - 'A');
    return letter >= 'a' && letter <= 'z' ? TN_MAX_RANK + 26 + (letter - 'a') : -1;
}

/// A term as written: letters, and at most one ellipsis.
typedef struct written_term {
    const char* start;
    uint32_t letters;
    const char* ellipsis;
    const char* end;
} written_term;

static written_term scan_term(const char* text) {
    written_term term = {.start = text};
    for (;;) {
        if (label_of(*text) >= 0) {
            term.letters++;
            text++;
        } else if (!term.ellipsis && strncmp(text, "...", 3) == 0) {
            term.ellipsis = text;
            text += 3;
        } else {
            term.end = text;
            return term;
        }
    }
}

static tn_status append_label(tn_einsum_term* term, int label, tn_message* why) {
    TN_REQUIRE(term->rank < TN_MAX_RANK, "the result has more than %d axes", TN_MAX_RANK);
    term->labels[term->rank++] = (uint8_t)label;
    return TN_OK;
}

static tn_status expand_term(const written_term* written, uint32_t ellipsis_rank,
                             tn_einsum_term* out, tn_message* why) {
    for (const char* at = written->start; at < written->end; at++) {
        if (*at != '.') TN_TRY(append_label(out, label_of(*at), why));
        if (at != written->ellipsis) continue;
        for (int label = TN_MAX_RANK - (int)ellipsis_rank; label < TN_MAX_RANK; label++) {
            TN_TRY(append_label(out, label, why));
        }
    }
    return TN_OK;
}

/// Takes the sizes of operand `index`'s labels, and counts their uses.
static tn_status bind_sizes(const tn_tensor* x, uint32_t index, tn_einsum_equation* equation,
                            uint32_t* uses, tn_message* why) {
    const tn_einsum_term* term = &equation->operands[index];
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const uint8_t label = term->labels[axis];
        int64_t* size = &equation->sizes[label];
        if (!uses[label]++ || *size == 1) *size = x->dims[axis];
        bool fits = x->dims[axis] == 1 || x->dims[axis] == *size;
        for (uint32_t before = 0; before < axis; before++) {
            if (term->labels[before] == label && x->dims[before] != x->dims[axis]) fits = false;
        }
        TN_REQUIRE(fits, "axis %u of operand %u has size %lld, unlike another with its label", axis,
                   index, (long long)x->dims[axis]);
    }
    return TN_OK;
}

static tn_status parse_result(const char* text, const uint32_t* uses, tn_einsum_term* out,
                              tn_message* why) {
    if (!*text) {
        for (int label = 0; label < TN_EINSUM_LABELS; label++) {
            const bool kept = label < TN_MAX_RANK ? uses[label] > 0 : uses[label] == 1;
            if (kept) TN_TRY(append_label(out, label, why));
        }
        return TN_OK;
    }
    TN_REQUIRE(strncmp(text, "->", 2) == 0, "the equation has \"%s\" after its last operand", text);
    const written_term written = scan_term(text + 2);
    TN_REQUIRE(!*written.end, "the equation has \"%s\" after its result", written.end);
    uint32_t ellipsis_rank = 0;
    for (int label = 0; label < TN_MAX_RANK; label++) ellipsis_rank += uses[label] > 0;
    TN_TRY(expand_term(&written, ellipsis_rank, out, why));
    for (uint32_t axis = 0; axis < out->rank; axis++) {
        TN_REQUIRE(uses[out->labels[axis]] && !memchr(out->labels, out->labels[axis], axis),
                   "the label of the result's axis %u is repeated, or is in no operand", axis);
    }
    return TN_OK;
}

tn_status tn_einsum_parse(const tn_node* node, tn_einsum_equation* out, tn_message* why) {
    const char* text = node->einsum->equation;
    TN_REQUIRE(memchr(text, 0, sizeof node->einsum->equation), "the equation does not end in NUL");
    memset(out, 0, sizeof *out);
    uint32_t uses[TN_EINSUM_LABELS] = {0};
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tn_tensor* x = node->inputs[i];
        if (i > 0) {
            TN_REQUIRE(*text == ',', "the equation has no term for operand %u", i);
            text++;
        }
        const written_term written = scan_term(text);
        TN_REQUIRE(written.ellipsis ? written.letters <= x->rank : written.letters == x->rank,
                   "the equation gives operand %u %u labels, but it has rank %u", i,
                   written.letters, x->rank);
        TN_TRY(expand_term(&written, x->rank - written.letters, &out->operands[i], why));
        TN_TRY(bind_sizes(x, i, out, uses, why));
        text = written.end;
    }
    return parse_result(text, uses, &out->result, why);
}
