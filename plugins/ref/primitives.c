#include "primitives.h"

tn_status ref_require_primitive(const tn_node* node, tn_message* why) {
    if (node->op > TN_OP_DETECTION_POST_PROCESS && node->op != TN_OP_DEBUG) {
        return tn_decline(why, "%s is a composite, and ref.primitives is set", node->op_name);
    }
    return TN_OK;
}
