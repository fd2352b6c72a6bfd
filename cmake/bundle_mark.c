/// Linked into each plugin that is installed with libtenon, which then loads it without a trial.
#include "../core/registry/bundled.h"

__attribute__((used, section(".note.tenon"), aligned(4))) static const tn_bundle_mark mark =
    TN_BUNDLE_MARK;
