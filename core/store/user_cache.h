/// The store for what the core learns about this machine's plugins.
#ifndef TENON_CORE_USER_CACHE_H
#define TENON_CORE_USER_CACHE_H

#include <stdbool.h>

/// Gives $XDG_CACHE_HOME/tenon, or else ~/.cache/tenon, and creates it for this user alone.
/// `out_path` has room for PATH_MAX bytes. False if there is no such folder that only this user can
/// write to.
bool tn_user_cache(char* out_path);

#endif
