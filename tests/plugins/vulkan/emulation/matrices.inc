// The dialect's matrices in plain GLSL, with the sizes of NVIDIA's and 32 items to a subgroup.
//
// An item has 2 rows of 4 sums, and all the terms of those rows and columns, so that it needs
// nothing from another. The rows are 8 apart, as in no layout that a kernel could assume by mistake.
#if HAS_MATRIX
#define EMULATED_TERMS 16
#define OPERAND_BITS 16
#define SUM float
#define SUMS vec4
#define SUM_BITS float_bits
#else
#define EMULATED_TERMS 32
#define OPERAND_BITS 8
#define SUM int
#define SUMS ivec4
#define SUM_BITS int
#endif

struct matrix_a {
    SUMS terms[EMULATED_TERMS];
};
struct matrix_b {
    SUMS terms[EMULATED_TERMS];
};
struct matrix_sums {
    SUMS rows[2];
};

#define BY_ROW 0
#define BY_COLUMN 1
#define MATRIX_SUBGROUP int(gl_LocalInvocationID.x / 32u)
#define MATRIX_ITEM int(gl_LocalInvocationID.x % 32u)
#define matrix_barrier() barrier()
#define EMULATED_ROW(i) (MATRIX_ITEM / 4 + 8 * (i))
#define EMULATED_COLUMN(i) (MATRIX_ITEM % 4 * 4 + (i))

#define IN_SHARED_MEMORY -1
#define WORD_OF_int(index) shared_memory[index]
#define WORD_OF_float WORD_OF_int
#define WORD_OF_ivec4(index) shared_memory[(index) >> 2][(index) & 3]
#define WORD_OF_vec4 WORD_OF_ivec4
#define PASTE_WORD(type, index) WORD_OF_##type(index)
#define WORD_OF(type, index) PASTE_WORD(type, index)
#define WORDS_IN(type, words) int words_in(type unused) { return words; }
WORDS_IN(int, 1) WORDS_IN(float, 1) WORDS_IN(ivec4, 4) WORDS_IN(vec4, 4)
#ifdef SHARED_TYPE
#define SHARED_WORDS words_in(SHARED_TYPE(0))
#define SHARED_WORD(index) WORD_OF(SHARED_TYPE, index)
#else
int no_shared_word;
#define SHARED_WORD(index) no_shared_word
#endif

int bits_of(int x) { return x; }
int bits_of(float x) { return float_bits(x); }
void from_bits(int bits, out int x) { x = bits; }
void from_bits(int bits, out float x) { x = bits_float(bits); }

// Element `place` of the line that starts at word `start`. A real device needs lines aligned.
SUM load_operand_element(int slot, int start, int stride, int line, int place) {
    if (((start | stride) & 3) != 0) return SUM(99);
    const int index = start + line * stride + place * OPERAND_BITS / 32;
    int word;
    if (slot == IN_SHARED_MEMORY) {
        word = bits_of(SHARED_WORD(index));
    } else {
        word = load_i32(slot, index);
    }
    word = bitfieldExtract(word, place * OPERAND_BITS & 31, OPERAND_BITS);
#if HAS_MATRIX
    return unpackHalf2x16(uint(word)).x;
#else
    return word;
#endif
}

#define LOADER_OF(type, count, OWN, along_terms)                                                \
    void load_emulated(out type matrix, int slot, int start, int stride, int order) {           \
        [[dont_unroll]] for (int cell = 0; cell < EMULATED_TERMS * count; cell++) {             \
            const ivec2 at = ivec2(OWN(cell % count), cell / count);                            \
            const ivec2 lying = order == along_terms ? at : at.yx;                              \
            matrix.terms[at.y][cell % count] =                                                  \
                load_operand_element(slot, start, stride, lying.x, lying.y);                    \
        }                                                                                       \
    }
LOADER_OF(matrix_a, 2, EMULATED_ROW, BY_ROW)
LOADER_OF(matrix_b, 4, EMULATED_COLUMN, BY_COLUMN)

#define SUM_INDEX(i) \
    (start + (order == BY_ROW ? EMULATED_ROW(i / 4) * stride + EMULATED_COLUMN(i % 4) \
                              : EMULATED_COLUMN(i % 4) * stride + EMULATED_ROW(i / 4)))
#define sums_length(sums) 8
#define sums_element(sums, i) (sums).rows[(i) / 4][(i) % 4]

void load_emulated(out matrix_sums sums, int slot, int start, int stride, int order) {
    [[dont_unroll]] for (int i = 0; i < 8; i++) {
        if (slot == IN_SHARED_MEMORY) {
            from_bits(bits_of(SHARED_WORD(SUM_INDEX(i))), sums_element(sums, i));
        } else {
            from_bits(load_i32(slot, SUM_INDEX(i)), sums_element(sums, i));
        }
    }
}

void store_emulated(matrix_sums sums, int start, int stride, int order) {
    [[dont_unroll]] for (int i = 0; i < 8; i++) {
        from_bits(SUM_BITS(sums_element(sums, i)), SHARED_WORD(SUM_INDEX(i)));
    }
}

matrix_sums splat_sums(SUM x) {
    return matrix_sums(SUMS[](SUMS(x), SUMS(x)));
}

matrix_sums multiply_matrices(matrix_a a, matrix_b b, matrix_sums sums) {
    [[dont_unroll]] for (int term = 0; term < EMULATED_TERMS; term++) {
        sums.rows[0] += a.terms[term].x * b.terms[term];
        sums.rows[1] += a.terms[term].y * b.terms[term];
    }
    return sums;
}

#define load_matrix load_emulated
#define load_shared_matrix(matrix, index, stride, order) \
    load_emulated(matrix, IN_SHARED_MEMORY, (index) * SHARED_WORDS, (stride) * SHARED_WORDS, order)
#define store_shared_matrix(sums, index, stride, order) \
    store_emulated(sums, (index) * SHARED_WORDS, (stride) * SHARED_WORDS, order)
