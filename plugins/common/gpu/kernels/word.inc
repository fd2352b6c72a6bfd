// The widest integer that the launch has: 64 bits where it asked for them, otherwise 32.
#if HAS_INT64
#define word long
#define uword ulong
#define WORD_BITS 64
#define load_word load_long
#define store_word store_long
#else
#define word int
#define uword uint
#define WORD_BITS 32
#define load_word load_int
#define store_word store_int
#endif

FUNCTION uword size_of_word(word x) {
    return x < word(0) ? uword(0) - uword(x) : uword(x);
}
