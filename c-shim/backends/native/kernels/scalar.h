/* Operators that take one element at a time, of type `real`, and the table of all operators. */

#define ELEMENT(tile) ((real *)(void *)tile->data)[row * tile->row_stride + column * tile->column_stride]

/* Operands that an operator lacks are passed as its first. */
#define SCALAR(name, is_defined, value)                                                                                \
    static bool apply_##name(const tbn_tile *result, const tbn_tile *first, const tbn_tile *second,                    \
                             const tbn_tile *third, int64_t rows, int64_t columns) {                                   \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            for (int64_t column = 0; column < columns; column++) {                                                     \
                const real a = ELEMENT(first), b = ELEMENT(second), c = ELEMENT(third);                                \
                (void)b, (void)c;                                                                                      \
                if (!(is_defined)) return false;                                                                       \
                ELEMENT(result) = value;                                                                               \
            }                                                                                                          \
        }                                                                                                              \
        return true;                                                                                                   \
    }

/* The file that includes this says which of IF_TBP_REALS and IF_TBP_INTEGERS gives its kernel. */
#define IF_TBP_ANY_TYPE(kernel) kernel
#define AS_KERNEL(NAME, name, code, arity, types) [code] = IF_##types(apply_##name),
