/// The serialised graph. Numbers are little-endian.
///
///     file       "TNGRAPH\0", u32 version, u32 input count, u32 node count, u32 output count,
///                inputs, nodes, then a u32 tensor number for each output
///     input      tensor, u32 is constant, blob data
///     node       i32 op, text name, descriptor, i32 has clamp, f32 min, f32 max, i32 rounding,
///                blob multipliers, u32 input count, u32 output count, a u32 tensor number for each
///                input (all ones if absent), a tensor for each output
///     tensor     text name, i32 type, blob dims, f32 scale, i32 zero point, i32 channel axis,
///                blob channel scales, blob channel zero points
///     descriptor blob with the op's struct; for a custom op: text name, u32 attribute count, and
///                for each attribute text name, i32 type, blob values
///     blob       u64 size, zeros up to a multiple of 8 from the file's start, the bytes
///     text       blob that ends with a NUL
///
/// Tensors are numbered as they appear.
#ifndef TENON_CORE_SERIALISED_H
#define TENON_CORE_SERIALISED_H

#include <tenon/builder.h>
#include <tenon/plugin/reader.h>
#include <tenon/services.h>

#define TN_GRAPH_MAGIC "TNGRAPH"
enum { TN_GRAPH_VERSION = 1, TN_BLOB_ALIGNMENT = 8 };
#define TN_ABSENT_TENSOR UINT32_MAX

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored formats are little-endian");

bool tn_is_serialised_graph(const void* data, size_t size);

/// The source borrows the bytes.
tn_status tn_open_serialised_graph(tn_allocator* heap, const tn_model_file* file,
                                   tn_source** out_source, tn_message* why);

#endif
