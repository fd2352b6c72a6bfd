/// TFLite's detection post-processing. It is in f32 throughout, as thresholds decide the result.
#include <tenon/kit/elements.h>
#include <tenon/kit/kernels.h>
#include <tenon/kit/ranking.h>

#include "boxes.h"

enum { ENCODINGS, SCORES, ANCHORS };

typedef struct detector {
    const tn_detection_desc* desc;
    const tn_node* node;
    const tn_execution* execution;
    int64_t anchors;
    int64_t classes;
    /// Scratch.
    tn_box* boxes;          ///< By anchor; decoded once suppression looks at them.
    tn_candidate* waiting;  ///< For the anchors that suppression has yet to look at.
    tn_candidate* found;    ///< For the pairs of class and anchor that are left.
    int64_t* kept;          ///< The anchors that it kept, best first.
    /// The outputs.
    tn_box* out_boxes;
    float* out_classes;
    float* out_scores;
} detector;

/// How many pairs of class and anchor are ranked at once, at most.
static size_t most_pairs(const tn_node* node) {
    const size_t anchors = (size_t)node->inputs[0]->dims[1];
    return (size_t)node->detection->class_count * (node->detection->per_class ? anchors : 1);
}

size_t tn_kit_detection_scratch(const tn_node* node) {
    const size_t anchors = (size_t)node->inputs[0]->dims[1];
    // One box more, so that there is scratch to point into without any anchor.
    return (anchors + 1) * sizeof(tn_box) + (anchors + most_pairs(node)) * sizeof(tn_candidate) +
           anchors * sizeof(int64_t);
}

static double real_at(const detector* self, int input, int64_t index) {
    return tn_get_real(self->node->inputs[input], self->execution->inputs[input]->data,
                       (size_t)index);
}

static tn_box decode(const detector* self, int64_t index) {
    const tn_detection_desc* desc = self->desc;
    float low[2];
    float high[2];
    const int64_t encoding = index * self->node->inputs[ENCODINGS]->dims[2];
    for (int axis = 0; axis < 2; axis++) {
        const double shift = real_at(self, ENCODINGS, encoding + axis) / desc->scales[axis];
        const double growth =
            real_at(self, ENCODINGS, encoding + 2 + axis) / desc->scales[2 + axis];
        const double size = real_at(self, ANCHORS, 4 * index + 2 + axis);
        const float centre = (float)(shift * size + real_at(self, ANCHORS, 4 * index + axis));
        const float half = (float)(0.5 * exp(growth) * size);
        low[axis] = centre - half;
        high[axis] = centre + half;
    }
    return (tn_box){low[0], low[1], high[0], high[1]};
}

/// Where an anchor's scores start. Counting from the row's end skips any background.
static int64_t first_score(const detector* self, int64_t anchor) {
    return (anchor + 1) * self->node->inputs[SCORES]->dims[2] - self->classes;
}

static float score_of(const detector* self, int64_t anchor, int64_t class_index) {
    return (float)real_at(self, SCORES, first_score(self, anchor) + class_index);
}

/// The largest of `count` bytes, each with the bits `flip` inverted.
static uint8_t largest_byte(const uint8_t* bytes, int64_t count, uint8_t flip) {
    enum { BLOCK = 16 };  // The compiler makes one vector of a loop of this length.
    uint8_t lanes[BLOCK] = {0};
    int64_t i = 0;
    for (; i + BLOCK <= count; i += BLOCK) {
        for (int k = 0; k < BLOCK; k++) {
            const uint8_t value = bytes[i + k] ^ flip;
            lanes[k] = value > lanes[k] ? value : lanes[k];
        }
    }
    uint8_t best = 0;
    for (int k = 0; k < BLOCK; k++) best = lanes[k] > best ? lanes[k] : best;
    for (; i < count; i++) best = (bytes[i] ^ flip) > best ? bytes[i] ^ flip : best;
    return best;
}

/// NaN only if every score is. This reads every score, which is most of the op's time.
static float best_score(const detector* self, int64_t anchor) {
    const tn_tensor* scores = self->node->inputs[SCORES];
    if (tn_dtype_size(scores->dtype) == 1 && scores->scale > 0 && !scores->channel_scales) {
        const uint8_t* codes = self->execution->inputs[SCORES]->data;
        const uint8_t flip = scores->dtype == TN_I8 ? 0x80 : 0;
        const uint8_t best =
            largest_byte(codes + first_score(self, anchor), self->classes, flip) ^ flip;
        return tn_dequantize(flip ? (int8_t)best : best, scores->scale, scores->zero_point);
    }
    float best = NAN;
    for (int64_t c = 0; c < self->classes; c++) {
        const float score = score_of(self, anchor, c);
        if (score > best || isnan(best)) best = score;
    }
    return best;
}

static void offer(const detector* self, tn_ranking* waiting, int64_t anchor, float score) {
    if (score >= self->desc->score_threshold) tn_ranking_add(waiting, tn_key_of(score), anchor);
}

/// Keeps up to `limit` of the waiting anchors, best first, that overlap no better one too much.
static int64_t suppress(const detector* self, tn_ranking* waiting, int64_t limit) {
    int64_t count = 0;
    while (waiting->count && count < limit) {
        const int64_t anchor = tn_ranking_take(waiting);
        self->boxes[anchor] = decode(self, anchor);
        bool overlaps = false;
        for (int64_t k = 0; k < count && !overlaps; k++) {
            overlaps = tn_box_overlap(self->boxes[self->kept[k]], self->boxes[anchor]) >
                       self->desc->iou_threshold;
        }
        if (!overlaps) self->kept[count++] = anchor;
    }
    return count;
}

static void report(const detector* self, int64_t slot, int64_t anchor, int64_t class_index) {
    self->out_boxes[slot] = self->boxes[anchor];
    self->out_classes[slot] = (float)class_index;
    self->out_scores[slot] = score_of(self, anchor, class_index);
}

static int64_t detect_per_class(const detector* self) {
    tn_ranking found = {self->found, 0};
    for (int64_t class_index = 0; class_index < self->classes; class_index++) {
        tn_ranking waiting = {self->waiting, 0};
        for (int64_t anchor = 0; anchor < self->anchors; anchor++) {
            offer(self, &waiting, anchor, score_of(self, anchor, class_index));
        }
        const int64_t count = suppress(self, &waiting, self->desc->detections_per_class);
        for (int64_t k = 0; k < count; k++) {
            const int64_t key = tn_key_of(score_of(self, self->kept[k], class_index));
            tn_ranking_add(&found, key, class_index * self->anchors + self->kept[k]);
        }
    }
    int64_t count = 0;
    for (; found.count && count < self->desc->max_detections; count++) {
        const int64_t pair = tn_ranking_take(&found);
        report(self, count, pair % self->anchors, pair / self->anchors);
    }
    return count;
}

/// Returns the number of boxes. Each has `max_classes_per_detection` slots for its best classes.
static int64_t detect_by_best_score(const detector* self) {
    tn_ranking waiting = {self->waiting, 0};
    for (int64_t anchor = 0; anchor < self->anchors; anchor++) {
        offer(self, &waiting, anchor, best_score(self, anchor));
    }
    const int64_t count = suppress(self, &waiting, self->desc->max_detections);
    const int64_t slots = self->desc->max_classes_per_detection;
    for (int64_t k = 0; k < count; k++) {
        tn_ranking found = {self->found, 0};
        for (int64_t c = 0; c < self->classes; c++) {
            tn_ranking_add(&found, tn_key_of(score_of(self, self->kept[k], c)), c);
        }
        for (int64_t slot = 0; slot < slots && found.count; slot++) {
            report(self, k * slots + slot, self->kept[k], tn_ranking_take(&found));
        }
    }
    return count;
}

tn_status tn_kit_detection(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    detector self = {
        .desc = node->detection,
        .node = node,
        .execution = execution,
        .anchors = node->inputs[0]->dims[1],
        .classes = node->detection->class_count,
        .boxes = execution->scratch->data,
        .out_boxes = execution->outputs[0]->data,
        .out_classes = execution->outputs[1]->data,
        .out_scores = execution->outputs[2]->data,
    };
    self.waiting = (tn_candidate*)(self.boxes + self.anchors);
    self.found = self.waiting + self.anchors;
    self.kept = (int64_t*)(self.found + most_pairs(node));
    for (int64_t slot = 0; slot < node->outputs[1]->dims[1]; slot++) {
        self.out_boxes[slot] = (tn_box){0};
        self.out_classes[slot] = 0;
        self.out_scores[slot] = 0;
    }
    float* count = execution->outputs[3]->data;
    *count = (float)(self.desc->per_class ? detect_per_class(&self) : detect_by_best_score(&self));
    return TN_OK;
}
