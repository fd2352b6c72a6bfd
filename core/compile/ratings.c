#include "compile/ratings.h"

#include <limits.h>
#include <math.h>

#include "base/byte_buffer.h"
#include "base/hash.h"
#include "compile/program.h"
#include "device/artifacts.h"
#include "store/user_cache.h"

bool tn_rating_wins_any(const tn_rating* rating) {
    for (tn_op op = 0; op < TN_OP_LIMIT; op++) {
        if (rating->shares[op] > 0) return true;
    }
    return false;
}

/// Which backend is faster depends on the size of the work. A win is trusted less far than a loss,
/// since a wrong loss leaves things as they were without the backend.
static bool serves(const tn_rating* rating, const tn_rating* subject) {
    const double reach = tn_rating_wins_any(rating) ? 8 : 32;
    return rating->kinds == subject->kinds && subject->work_ns <= rating->work_ns * reach &&
           rating->work_ns <= subject->work_ns * reach;
}

static const tn_rating* find_in(const tn_list* ratings, const tn_rating* subject) {
    for (uint32_t i = 0; i < ratings->count; i++) {
        if (serves(ratings->items[i], subject)) return ratings->items[i];
    }
    return NULL;
}

static bool add_to(tn_list* ratings, tn_region* region, const void* rating) {
    tn_rating* copy = tn_region_allocate(region, sizeof *copy);
    return copy && tn_list_push(ratings, region, memcpy(copy, rating, sizeof *copy));
}

/// One entry of the cache holds a backend's ratings of one kind of graph, at all sizes.
typedef struct cache_entry {
    tn_digest key;
    tn_byte_buffer ratings;
} cache_entry;

/// False if there is no cache. Otherwise the caller releases the entry's bytes.
static bool read_entry(const tn_backend_set* backend_set, uint32_t index, uint64_t kinds,
                       cache_entry* out) {
    const tn_shared_resources* shared = &backend_set->shared;
    tn_message unheard;
    if (!shared->cache_directory &&
        (!shared->runtime->has_user_cache || tn_user_cache_check(&unheard) != TN_OK)) {
        return false;
    }
    tn_sha256 hash = tn_sha256_start();
    const uint64_t numbers[] = {sizeof(tn_rating), kinds, index, shared->threads->count};
    tn_sha256_add(&hash, "rating " TN_VERSION, sizeof "rating " TN_VERSION);
    tn_sha256_add(&hash, numbers, sizeof numbers);
    for (uint32_t i = 0; i < backend_set->count; i++) {
        const tn_backend* backend = backend_set->backends[i];
        const uint64_t setting[] = {backend->host.host.allow, backend->tuning_hash,
                                    backend->module->proxy != NULL, tn_installation_hash(backend)};
        tn_hash_backend(&hash, backend);
        tn_sha256_add(&hash, setting, sizeof setting);
    }
    out->key = tn_sha256_finish(&hash);
    out->ratings = tn_byte_buffer_of(shared->runtime->heap);
    tn_cache_get(shared, &out->key, &out->ratings.writer, &unheard);
    out->ratings.size -= out->ratings.size % sizeof(tn_rating);
    return true;
}

const tn_rating* tn_find_rating(tn_backend_set* backend_set, uint32_t index,
                                const tn_rating* subject) {
    tn_list* known = &backend_set->ratings[index];
    const tn_rating* found = find_in(known, subject);
    cache_entry entry;
    if (found || !read_entry(backend_set, index, subject->kinds, &entry)) return found;
    const tn_rating* stored = (const tn_rating*)entry.ratings.data;
    for (size_t i = 0; i < entry.ratings.size / sizeof *stored; i++) {
        if (serves(&stored[i], subject)) add_to(known, &backend_set->region, &stored[i]);
    }
    tn_heap_release(entry.ratings.heap, entry.ratings.data);
    return find_in(known, subject);
}

tn_status tn_keep_rating(tn_backend_set* backend_set, uint32_t index, const tn_rating* rating,
                         bool is_lasting, tn_message* why) {
    if (!add_to(&backend_set->ratings[index], &backend_set->region, rating))
        return tn_no_memory(why);
    cache_entry entry;
    if (!is_lasting || !read_entry(backend_set, index, rating->kinds, &entry)) return TN_OK;
    tn_byte_buffer* bytes = &entry.ratings;
    tn_status status = bytes->writer.write(&bytes->writer, rating, sizeof *rating, why);
    if (status == TN_OK)
        status = tn_cache_put(&backend_set->shared, &entry.key, bytes->data, bytes->size, why);
    if (status != TN_OK)
        tn_log(backend_set->shared.runtime, TN_LOG_DETAIL, "not cached: %s", why->text);
    tn_heap_release(bytes->heap, bytes->data);
    return TN_OK;
}

/// It leaves out all that changes with the shapes of the model's inputs.
static uint64_t hash_kind(const tn_node* node) {
    const uint64_t hash = tn_hash_word((uint64_t)node->op, (uint64_t)node->outputs[0]->dtype);
    const bool has_weights = node->op == TN_OP_CONV2D || node->op == TN_OP_DEPTHWISE_CONV2D ||
                             node->op == TN_OP_TRANSPOSE_CONV2D || node->op == TN_OP_CONV3D ||
                             node->op == TN_OP_FULLY_CONNECTED;
    if (has_weights && tn_is_constant(node->inputs[1])) {
        const tn_tensor* weights = node->inputs[1];
        return tn_hash_bytes(hash, weights->dims, weights->rank * sizeof weights->dims[0]);
    }
    if (node->op == TN_OP_UNARY) return tn_hash_word(hash, (uint64_t)node->unary->kind);
    if (node->op == TN_OP_BINARY) return tn_hash_word(hash, (uint64_t)node->binary->kind);
    if (node->op != TN_OP_CUSTOM) return hash;
    return tn_hash_bytes(hash, node->custom->name, strlen(node->custom->name));
}

tn_rating tn_rating_subject(const tn_program* program, uint32_t index) {
    // A set, since the number of nodes may depend on the shapes too.
    uint8_t kinds[512] = {0};
    tn_rating subject = {0};
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_placement* placement = &program->placements[at];
        if (!tn_awaits_rating(placement, index)) continue;
        const uint64_t bit = hash_kind(placement->info.node) % (sizeof kinds * CHAR_BIT);
        kinds[bit / CHAR_BIT] |= (uint8_t)(1U << bit % CHAR_BIT);
        subject.work_ns += fmax(placement->verdicts[index].estimated_ns, 1);
    }
    subject.kinds = tn_hash_bytes(0, kinds, sizeof kinds);
    return subject;
}

static void apply_rating(tn_program* program, uint32_t index, const tn_rating* rating) {
    for (uint32_t at = 0; at < program->placement_count; at++) {
        tn_placement* placement = &program->placements[at];
        const float share = rating->shares[placement->info.node->op];
        if (!tn_awaits_rating(placement, index) || !(share > 0)) continue;
        placement->verdicts[index].estimated_ns *= share;
        placement->unproven &= ~(1U << index);
    }
}

void tn_apply_ratings(tn_program* program) {
    for (uint32_t i = 0; i < program->backend_set->count; i++) {
        if (!program->backend_set->backends[i]->needs_rating) continue;
        const tn_rating* rating = program->request.ratings[i];
        if (!rating) {
            const tn_rating subject = tn_rating_subject(program, i);
            if (subject.work_ns == 0) continue;
            rating = tn_find_rating(program->backend_set, i, &subject);
        }
        if (rating) {
            apply_rating(program, i, rating);
        } else {
            program->unrated |= 1U << i;
        }
    }
}
