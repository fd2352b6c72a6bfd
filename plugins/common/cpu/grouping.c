#include "grouping.h"

#include "match.h"

extern const cpu_pattern cpu_attention_pattern;
extern const cpu_pattern cpu_block_product_pattern;
extern const cpu_pattern cpu_chain_pattern;
extern const cpu_pattern cpu_dynamic_product_pattern;
extern const cpu_pattern cpu_embedding_pattern;
extern const cpu_pattern cpu_integer_layer_pattern;
extern const cpu_pattern cpu_integer_resize_pattern;
extern const cpu_pattern cpu_layer_pattern;
extern const cpu_pattern cpu_lookup_pattern;
extern const cpu_pattern cpu_softmax_pattern;

/// Each pattern is tried over the whole partition before the next.
static const cpu_pattern* const patterns[] = {
    // These two look for a matrix product, which `cpu_layer_pattern` would take.
    &cpu_lookup_pattern,
    &cpu_embedding_pattern,
    &cpu_attention_pattern,
    &cpu_layer_pattern,
    &cpu_integer_layer_pattern,
    &cpu_dynamic_product_pattern,
    &cpu_block_product_pattern,
    &cpu_integer_resize_pattern,
    &cpu_softmax_pattern,
    // This one takes any elementwise nodes that are left.
    &cpu_chain_pattern,
};

/// Whether the pattern has a group at the graph's node `seed`, which is then left in `match`.
static bool try_pattern(const cpu_pattern* pattern, tn_device* device, cpu_match* match,
                        const tn_graph* graph, uint32_t seed) {
    if (!cpu_match_start(match, (int32_t)seed)) return false;
    // A lookup is the only group of one node. Being a group tells its factory that it is tied.
    const size_t fewest = pattern == &cpu_lookup_pattern ? 1 : 2;
    if (pattern->match(device, match, graph->nodes[seed]) && cpu_match_size(match) >= fewest) {
        return true;
    }
    cpu_match_rewind(match, 0);
    return false;
}

static tn_status group_partition(tn_device* device, const tn_graph* partition, int32_t* groups,
                                 tn_message* why) {
    if (!((const cpu_device*)device)->fuse) return TN_OK;
    cpu_match* match = cpu_match_new(device->host, partition, why);
    if (!match) return TN_NO_MEMORY;
    for (size_t i = 0; i < TN_COUNT(patterns); i++) {
        for (uint32_t seed = 0; seed < partition->node_count; seed++) {
            if (try_pattern(patterns[i], device, match, partition, seed)) {
                cpu_match_finish(match, groups);
            }
        }
    }
    device->host->release(device->host, match);
    return TN_OK;
}

/// Makes the workload of the first pattern that takes the whole of `group`.
static tn_status create_matched(tn_device* device, cpu_match* match, const tn_graph* group,
                                tn_workload** out_workload, tn_message* why) {
    for (size_t i = 0; i < TN_COUNT(patterns); i++) {
        const cpu_pattern* pattern = patterns[i];
        for (uint32_t seed = 0; seed < group->node_count; seed++) {
            if (!try_pattern(pattern, device, match, group, seed) ||
                cpu_match_size(match) < group->node_count) {
                cpu_match_rewind(match, 0);
                continue;
            }
            if (pattern->create) return pattern->create(device, group, out_workload, why);
            cpu_match_rewind(match, 1);
            return pattern->create_by_matching(device, match, group->nodes[seed], group,
                                               out_workload, why);
        }
    }
    return tn_decline(why, "no fused kernel takes these %u nodes", group->node_count);
}

static tn_status create_group(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                              tn_message* why) {
    if (group->node_count == 1) return cpu_lookup_pattern.create(device, group, out_workload, why);
    cpu_match* match = cpu_match_new(device->host, group, why);
    if (!match) return TN_NO_MEMORY;
    const tn_status status = create_matched(device, match, group, out_workload, why);
    device->host->release(device->host, match);
    return status;
}

const tn_grouping_extension cpu_grouping = {
    .struct_size = sizeof cpu_grouping,
    .group = group_partition,
    .create_workload = create_group,
};
