/// Hashes of tensors and nodes, for constants' ids and workloads' signatures.
#ifndef TENON_CORE_GRAPH_HASHING_H
#define TENON_CORE_GRAPH_HASHING_H

#include <tenon/node.h>

uint64_t tn_hash_type_and_shape(uint64_t hash, const tn_tensor* tensor);
/// All that says what a node computes, but for its operands.
uint64_t tn_hash_operation(uint64_t hash, const tn_node* node);

#endif
