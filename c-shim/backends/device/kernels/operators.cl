/* REAL_name and INTEGER_name for each operator of plan/operators.h. The operands are variables of type NUMBER. */
#define REAL_negate(a) -a
#define REAL_abs fabs
#define REAL_sign(a) a > 0 ? 1 : a < 0 ? -1 : a
#define REAL_relu(a) a < 0 ? 0 : a
#define REAL_add(a, b) a + b
#define REAL_subtract(a, b) a - b
#define REAL_multiply(a, b) a * b
#define REAL_divide(a, b) a / b
#define REAL_min LEAST
#define REAL_max GREATEST
#define REAL_equal(a, b) a == b
#define REAL_less(a, b) a < b
#define REAL_less_or_equal(a, b) a <= b
#define REAL_select(a, b, c) a != 0 ? b : c
#define REAL_floor floor
#define REAL_ceil ceil
#define REAL_round rint
#define REAL_sqrt sqrt
#define REAL_exp exp
#define REAL_expm1 expm1
#define REAL_log log
#define REAL_log1p log1p
#define REAL_tanh tanh
#define REAL_sigmoid(a) (a < 0 ? exp(-fabs(a)) : 1) / (1 + exp(-fabs(a)))
#define REAL_softplus(a) (a < 0 ? 0 : a) + log1p(exp(-fabs(a)))
#define REAL_erf erf
#define REAL_erfc erfc
#define REAL_sin sin
#define REAL_cos cos
#define REAL_power pow
#define REAL_atan2 atan2
#define REAL_scale(a, b) a == 0 ? 0 : a * b
#define REAL_fmod fmod
#define REAL_log2 log2
#define REAL_log10 log10
#define REAL_hypot hypot
#define REAL_gelu(a) a / 2 * erfc(-a * sqrt((NUMBER)0.5f))
#define REAL_silu(a) a * (REAL_sigmoid(a))
#define REAL_sigmoid_slope(a) exp(-fabs(a)) / ((1 + exp(-fabs(a))) * (1 + exp(-fabs(a))))
#define REAL_tanh_slope(a) 4 * REAL_sigmoid_slope(2 * a)

#define INTEGER_negate(a) WRAPPED(0, -, a)
#define INTEGER_abs(a) a < 0 ? WRAPPED(0, -, a) : a
#define INTEGER_sign REAL_sign
#define INTEGER_relu REAL_relu
#define INTEGER_add(a, b) WRAPPED(a, +, b)
#define INTEGER_subtract(a, b) WRAPPED(a, -, b)
#define INTEGER_multiply(a, b) WRAPPED(a, *, b)
#define INTEGER_divide(a, b) b == 0 ? (FAIL(0, 0), 0) : b == -1 ? WRAPPED(0, -, a) : a / b
#define INTEGER_min LEAST
#define INTEGER_max GREATEST
#define INTEGER_equal REAL_equal
#define INTEGER_less REAL_less
#define INTEGER_less_or_equal REAL_less_or_equal
#define INTEGER_select REAL_select
#define INTEGER_bit_and(a, b) a & b
#define INTEGER_bit_or(a, b) a | b
#define INTEGER_bit_xor(a, b) a ^ b
#define INTEGER_shift_left(a, b) (ulong)b < 64 ? WRAPPED(a, <<, b) : 0
#define INTEGER_shift_right(a, b) a >> ((ulong)b < 64 ? b : 63)
