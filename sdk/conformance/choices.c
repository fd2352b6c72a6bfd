#include <common/fnv.h>

#include "draft.h"
#include "result.h"

/// The long dimension and the others multiply to about 2 to this power.
enum { ROOM_BITS = 17, LEAST_SPARE_BITS = 2, SPARE_BITS_BESIDE_ATTRIBUTE = 6 };

/// SplitMix64's output function.
static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

static int32_t fit(uint64_t bits, int64_t low, int64_t high) {
    return (int32_t)(low + (int64_t)((bits >> 32) * (uint64_t)(high - low + 1) >> 32));
}

static uint64_t key_of(const char* name) {
    return fnv64(name, strlen(name));
}

uint64_t draw_bits(draft* d) {
    return mix(d->random += UINT64_C(0x9E3779B97F4A7C15));
}

int32_t draw(draft* d, int64_t low, int64_t high) {
    return fit(draw_bits(d), low, high);
}

double draw_real(draft* d, interval range) {
    return range.low + (range.high - range.low) * (double)(int64_t)(draw_bits(d) >> 11) * 0x1p-53;
}

bool one_in(draft* d, int32_t chances) {
    return draw(d, 1, chances) == 1;
}

int32_t draw_named(const draft* d, const char* name, int64_t low, int64_t high) {
    return fit(mix(mix(d->key) ^ key_of(name)), low, high);
}

void draw_permutation(draft* d, uint32_t count, int32_t* out_order) {
    for (uint32_t i = 0; i < count; i++) {
        const int32_t other = draw(d, 0, i);
        out_order[i] = (int32_t)i;
        const int32_t displaced = out_order[other];
        out_order[other] = (int32_t)i;
        out_order[i] = displaced;
    }
}

static uint32_t find_choice(const choice_list* list, uint64_t key) {
    uint32_t index = 0;
    while (index < list->count && list->keys[index] != key) index++;
    return index;
}

uint32_t choice_list_find(const choice_list* list, const char* name) {
    return find_choice(list, key_of(name));
}

static void declare_choice(choice_list* list, uint64_t key, uint32_t size) {
    if (find_choice(list, key) < list->count) return;
    uint32_t values = size;
    for (uint32_t i = 0; i < list->count; i++) values += list->sizes[i];
    if (list->count == MAX_CHOICES || values > MAX_CHOICE_VALUES)
        give_up("the family has too many choices");
    uint32_t at = list->count++;
    for (; at > 0 && list->keys[at - 1] > key; at--) {
        list->keys[at] = list->keys[at - 1];
        list->sizes[at] = list->sizes[at - 1];
    }
    list->keys[at] = key;
    list->sizes[at] = (uint8_t)size;
}

uint32_t choose(draft* d, const char* name, uint32_t count) {
    const uint64_t key = key_of(name);
    choice_list* list = &d->choices;
    if (d->is_rehearsal) {
        declare_choice(list, key, count);
        return 0;
    }
    const uint32_t index = find_choice(list, key);
    if (index < list->count && list->sizes[index] == count) {
        list->names[index] = name;
        return d->test->row[index];
    }
    list->strays++;
    return (uint32_t)fit(mix(d->key ^ key), 0, count - 1);
}

bool maybe(draft* d, const char* name, int32_t chances) {
    return choose(d, name, d->series ? 2 : (uint32_t)chances) == 1;
}

uint32_t in_turn(draft* d, const char* name, uint32_t count) {
    return d->series ? choose(d, name, count) : d->test->number % count;
}

bool every(draft* d, const char* name, uint32_t period, uint32_t phase) {
    return d->series ? choose(d, name, 2) : d->test->number % period == phase;
}

int32_t choose_between(draft* d, const char* name, int64_t low, int64_t high) {
    if (!d->series) return draw_named(d, name, low, high);
    const uint32_t place = choose(d, name, 3);
    if (place == 1 && high - low >= 2) return draw_named(d, name, low + 1, high - 1);
    return (int32_t)(place ? high : low);
}

const char* along(draft* d, const char* name, uint32_t axis) {
    const size_t length = strlen(name);
    char* text = draft_allocate(d, length + 2);
    *stpcpy(text, name) = (char)('0' + axis);
    return text;
}

int32_t choose_values(draft* d, uint32_t count) {
    return d->series == VALUES ? (int32_t)choose(d, SUBJECT_CHOICE, count) : -1;
}

/// NULL in a rehearsal, which declares it, and outside the series SIZES.
static const struct dimension* find_dimension(draft* d, struct dimension wanted) {
    choice_list* list = &d->choices;
    if (d->series != SIZES) return NULL;
    for (uint32_t i = 0; i < list->dimension_count; i++) {
        if (list->dimensions[i].key != wanted.key) continue;
        return d->is_rehearsal ? NULL : &list->dimensions[i];
    }
    if (!d->is_rehearsal) {
        list->strays++;
        return NULL;
    }
    if (list->dimension_count == MAX_DIMENSIONS) give_up("the family has too many dimensions");
    uint32_t at = list->dimension_count++;
    for (; at > 0 && list->dimensions[at - 1].key > wanted.key; at--) {
        list->dimensions[at] = list->dimensions[at - 1];
    }
    list->dimensions[at] = wanted;
    return NULL;
}

int64_t lengthen(draft* d, const char* name, int64_t usual, int64_t most) {
    const struct dimension* found = find_dimension(d, (struct dimension){key_of(name), most});
    if (!found) return usual;
    return found->length ? found->length : usual < found->limit ? usual : found->limit;
}

int32_t widen(draft* d, const char* name, int32_t usual, int32_t most) {
    const struct dimension* found = find_dimension(d, (struct dimension){key_of(name), most, true});
    return found && found->length ? (int32_t)found->length : usual;
}

/// Past the bound by enough that indices fall there, and by no whole number of tiles; or a whole
/// number of every tile; or between the usual sizes and the bound.
static int64_t choose_length(draft* d, int64_t most) {
    const uint32_t kind = choose(d, LENGTH_CHOICE, 3);
    if (kind == 0) return most + most / 8 + 2 * draw(d, 0, 3) + 1;
    const int64_t halved = most >> (kind == 1 ? draw(d, 0, 3) : draw(d, 2, 6));
    const int64_t power = halved > 4 ? halved : 4;
    return kind == 1 ? power : power + draw(d, 1, power - 1);
}

void choose_long_dimension(draft* d) {
    choice_list* list = &d->choices;
    if (!list->dimension_count) return;
    struct dimension* chosen = &list->dimensions[choose(d, SUBJECT_CHOICE, list->dimension_count)];
    const int64_t length = choose_length(d, chosen->most);
    if (d->is_rehearsal) return;
    chosen->length = length;

    int32_t spare = ROOM_BITS - (63 - __builtin_clzll((uint64_t)length));
    if (spare < LEAST_SPARE_BITS) spare = LEAST_SPARE_BITS;
    if (chosen->is_attribute) spare = SPARE_BITS_BESIDE_ATTRIBUTE;
    int64_t* limits[MAX_DIMENSIONS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < list->dimension_count; i++) {
        struct dimension* other = &list->dimensions[i];
        other->limit = 1;
        if (other != chosen && !other->is_attribute) limits[count++] = &other->limit;
    }
    for (; count && spare > 0; spare--) *limits[draw(d, 0, count - 1)] *= 2;
    // A size that is cut short then leaves a remainder.
    for (uint32_t i = 0; i < count; i++) *limits[i] += *limits[i] >= 4;
}

int64_t bulk_elements(draft* d) {
    d->choices.takes_bulk = true;
    switch (d->test->edge) {
        case ELEMENTS_1M: return INT64_C(1) << 20;
        case ELEMENTS_16M: return INT64_C(1) << 24;
        case BYTES_2G: return (INT64_C(8) << 31) / width_of(d->dtype);
        default: return 0;
    }
}
