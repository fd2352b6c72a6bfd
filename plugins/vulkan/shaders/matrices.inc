// The dialect's matrices, by VK_KHR_cooperative_matrix.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#if HAS_MATRIX
#define MATRIX_OPERAND float16_t
#define MATRIX_SUM float
#else
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#define MATRIX_OPERAND int8_t
#define MATRIX_SUM int
#endif

#define MATRIX_OF(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, use>
#define matrix_a MATRIX_OF(MATRIX_OPERAND, MATRIX_ROWS, MATRIX_TERMS, gl_MatrixUseA)
#define matrix_b MATRIX_OF(MATRIX_OPERAND, MATRIX_TERMS, MATRIX_COLUMNS, gl_MatrixUseB)
#define matrix_sums MATRIX_OF(MATRIX_SUM, MATRIX_ROWS, MATRIX_COLUMNS, gl_MatrixUseAccumulator)

#define BY_ROW gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMN gl_CooperativeMatrixLayoutColumnMajor

#define MATRIX_SUBGROUP int(gl_SubgroupID)
#define MATRIX_ITEM int(gl_SubgroupInvocationID)
#define matrix_barrier()                                                         \
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, \
                   gl_SemanticsAcquireRelease)

#define splat_sums(x) matrix_sums(x)
#define multiply_matrices(a, b, sums) coopMatMulAdd(a, b, sums)
#define sums_length(sums) (sums).length()
#define sums_element(sums, i) (sums)[i]

#define load_shared_matrix(matrix, index, stride, order) \
    coopMatLoad(matrix, shared_memory, uint(index), uint(stride), order)
#define store_shared_matrix(sums, index, stride, order) \
    coopMatStore(sums, shared_memory, uint(index), uint(stride), order)
// The second macro sees the slot's number.
#define load_matrix(matrix, slot, index, stride, order) \
    LOAD_SLOT_MATRIX(matrix, slot, index, stride, order)
#define LOAD_SLOT_MATRIX(matrix, slot, index, stride, order) \
    coopMatLoad(matrix, slot_words_##slot.at, uint(index), uint(stride), order)
