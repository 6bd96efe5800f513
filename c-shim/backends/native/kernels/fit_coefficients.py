"""Prints coefficients.h: the polynomials of functions.h, interpolated at Chebyshev nodes. Needs mpmath."""

import mpmath as mp

mp.mp.dps = 60
ERFC_PIVOT = 3
GELU_LIMIT = 6
GELU_TAIL = -4.5


def expm1_rest(r):
    return (mp.expm1(r) - r) / r**2 if abs(r) > 1e-25 else mp.mpf(0.5)


def exp2_rest(f):
    return mp.expm1(f * mp.log(2)) / f if f else mp.log(2)


def log_rest(z):
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def erf_rest(z):
    return mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1


def erfc_rest(t):
    x = ERFC_PIVOT * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x) - 1


def sin_rest(z):
    return (mp.sin(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def cos_rest(z):
    return (mp.cos(mp.sqrt(z)) - 1) / z


def coth_rest(z):
    return (mp.sqrt(z) * mp.coth(mp.sqrt(z)) - 1) / z


def half_coth_rest(z):
    return coth_rest(z / 4) / 2


def log2_of_tail(terms):
    """log2(erfc(x / √2)) / x, fitted by reweighted least squares. Its error may grow as that of x² does."""
    places = [GELU_LIMIT * (1 - mp.cos(mp.pi * (n + 0.5) / 60)) / 2 for n in range(60)]
    tails = [mp.erfc(x / mp.sqrt(2)) for x in places]
    scales = [
        max(tail * max(1, x), 0.2 / (1 + x * x) if x < 0.1 - GELU_TAIL else 2e-5) for x, tail in zip(places, tails)
    ]
    rows = [
        [scale * x ** (terms - k) for k in range(terms)] + [scale * mp.log(tail, 2)]
        for x, tail, scale in zip(places, tails, scales)
    ]
    weights = [1] * len(rows)
    for _ in range(40):
        system = mp.matrix([[mp.sqrt(weight) * value for value in row] for weight, row in zip(weights, rows)])
        fit = mp.lu_solve(system[:, :terms], system[:, terms])
        weights = [weight * abs(mp.fdot(row[:terms], fit) - row[terms]) * 1e7 for weight, row in zip(weights, rows)]
    return fit


def pieces(value, bits):
    """Splits a number into a sum whose terms have the given numbers of significant bits."""
    result = []
    for count in bits:
        with mp.workprec(count):
            result.append(+value)
        value -= result[-1]
    return result


def print_table(name, values, bits):
    numbers = [float(pieces(value, [bits])[0]).hex().split("p") for value in values]
    suffix = "f" if bits == 24 else ""
    text = ", ".join(f"{digits.rstrip('0')}p{exponent}{suffix}" for digits, exponent in numbers)
    print(f"static const real {name}[] = {{{text}}};")


def print_tables(bits, terms, erfc_limit, ln2_bits, pi_bits):
    half_ln2 = mp.log(2) / 2 * 1.001
    fits = {
        "EXPM1_REST": (expm1_rest, [-half_ln2, half_ln2]),
        "LOG_REST": (log_rest, [0, (3 - 2 * mp.sqrt(2)) ** 2 * 1.001]),
        "ERF_REST": (erf_rest, [0, 1]),
        "ERFC_REST": (erfc_rest, [-1, mp.mpf(erfc_limit - ERFC_PIVOT) / (erfc_limit + ERFC_PIVOT)]),
        "SIN_REST": (sin_rest, [0, (mp.pi / 4) ** 2 * 1.002]),
        "COS_REST": (cos_rest, [0, (mp.pi / 4) ** 2 * 1.002]),
        "COTH_REST": (coth_rest, [0, 0.25**2]),
        "HALF_COTH_REST": (half_coth_rest, [0, half_ln2**2]),
    }
    for (name, (function, interval)), count in zip(fits.items(), terms):
        print_table(name, mp.chebyfit(function, interval, count), bits)
    print_table("EXP2", [*mp.chebyfit(exp2_rest, [-0.5, 0.5], terms[-1]), 1], bits)
    print_table("LN2_PIECES", pieces(mp.log(2), [ln2_bits, bits]), bits)
    print_table("PI_PIECES", pieces(+mp.pi, [pi_bits] * 3 + [bits]), bits)
    for base in (2, 10):
        logarithms = [piece for x in (2, mp.e) for piece in pieces(mp.log(x, base), [bits // 2, bits])]
        print_table(f"BASE_{base}", logarithms, bits)
    print(f"#define ERFC_LIMIT {erfc_limit}")


print("/* Written by fit_coefficients.py. Polynomials start with their highest power. */")
print(f"#define ERFC_PIVOT {ERFC_PIVOT}")
print("#if REAL_BYTES == 4")
print_tables(24, [5, 3, 7, 11, 3, 4, 2, 2, 5], 11, 15, 12)
print(f"#define GELU_LIMIT {GELU_LIMIT}")
print(f"#define GELU_TAIL {GELU_TAIL}f")
print_table("LOG2_OF_TAIL", log2_of_tail(8), 24)
print("#ifdef SET_AVX512")
print_table("TANH_OF_HALVES", [mp.tanh(mp.mpf(n) / 2) for n in range(32)], 24)
print("#endif")
print("#else")
print_tables(53, [11, 7, 13, 24, 6, 7, 6, 5, 11], 28, 41, 32)
print("#endif")
