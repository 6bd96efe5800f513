/* The scalar operators: the constant, the name, the code in a file, the arity and the types.
 * `make generated` writes this from src/compiler/vocabulary/scalar-operators.ts. */
#ifndef TBP_OPERATORS_H
#define TBP_OPERATORS_H

// clang-format off
#define TBP_OPERATORS(X) \
    X(NEGATE, negate, 0, 1, TBP_ANY_TYPE) \
    X(ABS, abs, 1, 1, TBP_ANY_TYPE) \
    X(SIGN, sign, 2, 1, TBP_ANY_TYPE) \
    X(RELU, relu, 3, 1, TBP_ANY_TYPE) \
    X(ADD, add, 4, 2, TBP_ANY_TYPE) \
    X(SUBTRACT, subtract, 5, 2, TBP_ANY_TYPE) \
    X(MULTIPLY, multiply, 6, 2, TBP_ANY_TYPE) \
    X(DIVIDE, divide, 7, 2, TBP_ANY_TYPE) \
    X(MIN, min, 8, 2, TBP_ANY_TYPE) \
    X(MAX, max, 9, 2, TBP_ANY_TYPE) \
    X(EQUAL, equal, 10, 2, TBP_ANY_TYPE) \
    X(LESS, less, 11, 2, TBP_ANY_TYPE) \
    X(LESS_OR_EQUAL, less_or_equal, 12, 2, TBP_ANY_TYPE) \
    X(SELECT, select, 13, 3, TBP_ANY_TYPE) \
    X(FLOOR, floor, 14, 1, TBP_REALS) \
    X(CEIL, ceil, 15, 1, TBP_REALS) \
    X(ROUND, round, 16, 1, TBP_REALS) \
    X(SQRT, sqrt, 17, 1, TBP_REALS) \
    X(EXP, exp, 18, 1, TBP_REALS) \
    X(EXPM1, expm1, 19, 1, TBP_REALS) \
    X(LOG, log, 20, 1, TBP_REALS) \
    X(LOG1P, log1p, 21, 1, TBP_REALS) \
    X(TANH, tanh, 22, 1, TBP_REALS) \
    X(SIGMOID, sigmoid, 23, 1, TBP_REALS) \
    X(SOFTPLUS, softplus, 24, 1, TBP_REALS) \
    X(ERF, erf, 25, 1, TBP_REALS) \
    X(ERFC, erfc, 26, 1, TBP_REALS) \
    X(SIN, sin, 27, 1, TBP_REALS) \
    X(COS, cos, 28, 1, TBP_REALS) \
    X(POWER, power, 29, 2, TBP_REALS) \
    X(ATAN2, atan2, 30, 2, TBP_REALS) \
    X(SCALE, scale, 31, 2, TBP_REALS) \
    X(FMOD, fmod, 32, 2, TBP_REALS) \
    X(BIT_AND, bit_and, 33, 2, TBP_INTEGERS) \
    X(BIT_OR, bit_or, 34, 2, TBP_INTEGERS) \
    X(BIT_XOR, bit_xor, 35, 2, TBP_INTEGERS) \
    X(SHIFT_LEFT, shift_left, 36, 2, TBP_INTEGERS) \
    X(SHIFT_RIGHT, shift_right, 37, 2, TBP_INTEGERS) \
    X(LOG2, log2, 38, 1, TBP_REALS) \
    X(LOG10, log10, 39, 1, TBP_REALS) \
    X(HYPOT, hypot, 40, 2, TBP_REALS) \
    X(GELU, gelu, 41, 1, TBP_REALS) \
    X(SILU, silu, 42, 1, TBP_REALS) \
    X(SIGMOID_SLOPE, sigmoid_slope, 43, 1, TBP_REALS) \
    X(TANH_SLOPE, tanh_slope, 44, 1, TBP_REALS)
// clang-format on

#endif
