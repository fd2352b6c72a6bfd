/// Initialisers that name their fields, in C and in C++17 or later. C++ has no such syntax before
/// C++20, and then only in the fields' order. A field that is not named is zero.
#ifndef TENON_KIT_INITIALISERS_H
#define TENON_KIT_INITIALISERS_H

#include <tenon/plugin.h>

#ifdef __cplusplus
// Each step assigns four fields. An empty argument assigns nothing.
#define tn_private_set(a, b, c, d)                                                      \
    (void)(tn_private_value a), (void)(tn_private_value b), (void)(tn_private_value c), \
        (void)(tn_private_value d)
#define tn_private_set_4(a, b, c, d, more, ...) \
    tn_private_set(a, b, c, d);                 \
    static_assert(sizeof #more == 1, "TN_KIT_INIT takes at most 32 fields in C++")
#define tn_private_set_8(a, b, c, d, ...) tn_private_set(a, b, c, d), tn_private_set_4(__VA_ARGS__)
#define tn_private_set_12(a, b, c, d, ...) tn_private_set(a, b, c, d), tn_private_set_8(__VA_ARGS__)
#define tn_private_set_16(a, b, c, d, ...) \
    tn_private_set(a, b, c, d), tn_private_set_12(__VA_ARGS__)
#define tn_private_set_20(a, b, c, d, ...) \
    tn_private_set(a, b, c, d), tn_private_set_16(__VA_ARGS__)
#define tn_private_set_24(a, b, c, d, ...) \
    tn_private_set(a, b, c, d), tn_private_set_20(__VA_ARGS__)
#define tn_private_set_28(a, b, c, d, ...) \
    tn_private_set(a, b, c, d), tn_private_set_24(__VA_ARGS__)
#define tn_private_set_32(a, b, c, d, ...) \
    tn_private_set(a, b, c, d), tn_private_set_28(__VA_ARGS__)
#define tn_private_init(type, ...)                                                                 \
    [] {                                                                                           \
        type tn_private_value{};                                                                   \
        tn_private_set_32(__VA_ARGS__, , , , , , , , , , , , , , , , , , , , , , , , , , , , , , , \
                          , , , );                                                                 \
        return tn_private_value;                                                                   \
    }()
#else
#define tn_private_init(type, ...) \
    { __VA_ARGS__ }
#endif

/// Initialises a struct from constants: `TN_KIT_INIT(tn_range, .max = 9)`. A value has no comma
/// outside of parentheses, and a field is not an array.
#define TN_KIT_INIT(type, ...) tn_private_init(type, __VA_ARGS__)

/// The same for a struct that starts with `struct_size`, such as a vtable or an extension:
/// `TN_KIT_SIZED(tn_iworkload, .execute = execute, .destroy = tn_kit_workload_destroy)`.
#define TN_KIT_SIZED(type, ...) TN_KIT_INIT(type, .struct_size = sizeof(type), __VA_ARGS__)

/// The same for a `tn_plugin`, with `TN_PLUGIN_HEADER`: `TN_KIT_PLUGIN(.id = "acme")`.
#define TN_KIT_PLUGIN(...) TN_KIT_INIT(tn_plugin, TN_PLUGIN_HEADER, __VA_ARGS__)

#endif
