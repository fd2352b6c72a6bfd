/// What each minor version of the ABI can say about a node.
#ifndef TENON_CORE_VERSIONS_H
#define TENON_CORE_VERSIONS_H

#include <tenon/node.h>

/// Declines a checked node that uses an op, operand, field, enum value or type which a plugin
/// built for ABI `minor` cannot know.
tn_status tn_check_node_version(const tn_node* node, uint32_t minor, tn_message* why);

#endif
