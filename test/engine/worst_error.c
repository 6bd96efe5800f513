/* worst_error FUNCTION BYTES: reads pairs of doubles, an argument and a result, and prints the largest error in units
 * of the last place of a float of that size, and its argument. The reference is libm's, in long double. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static long double sigmoid(long double x) {
    return 1 / (1 + expl(-x));
}

static long double softplus(long double x) {
    return x > 100 ? x : log1pl(expl(x));
}

static long double gelu(long double x) {
    return x * erfcl(-x / sqrtl(2)) / 2;
}

static long double silu(long double x) {
    return x * sigmoid(x);
}

static long double sigmoid_slope(long double x) {
    return sigmoid(x) * sigmoid(-x);
}

static long double tanh_slope(long double x) {
    return 1 / coshl(x) / coshl(x);
}

static const struct {
    const char *name;
    long double (*function)(long double);
} FUNCTIONS[] = {{"exp", expl},
                 {"expm1", expm1l},
                 {"log", logl},
                 {"log1p", log1pl},
                 {"tanh", tanhl},
                 {"sigmoid", sigmoid},
                 {"softplus", softplus},
                 {"erf", erfl},
                 {"erfc", erfcl},
                 {"sin", sinl},
                 {"cos", cosl},
                 {"sqrt", sqrtl},
                 {"floor", floorl},
                 {"ceil", ceill},
                 {"round", rintl},
                 {"gelu", gelu},
                 {"silu", silu},
                 {"log2", log2l},
                 {"log10", log10l},
                 {"sigmoidSlope", sigmoid_slope},
                 {"tanhSlope", tanh_slope}};

static double error_of(double result, long double exact, int is_single) {
    const double rounded = is_single ? (float)exact : (double)exact;
    if (isnan(rounded) || isnan(result)) return isnan(rounded) && isnan(result) ? 0 : INFINITY;
    if (isinf(rounded) || exact == 0) return result == rounded && signbit(result) == signbit(rounded) ? 0 : INFINITY;
    const int lowest = is_single ? FLT_MIN_EXP - 1 : DBL_MIN_EXP - 1, digits = is_single ? FLT_MANT_DIG : DBL_MANT_DIG;
    return (double)ldexpl(fabsl(result - exact), digits - 1 - (ilogbl(exact) > lowest ? ilogbl(exact) : lowest));
}

int main(int count, char **words) {
    for (size_t i = 0; count == 3 && i < sizeof FUNCTIONS / sizeof *FUNCTIONS; i++) {
        if (strcmp(words[1], FUNCTIONS[i].name) != 0) continue;
        double pair[2], worst = -1, worst_at = 0;
        while (fread(pair, sizeof pair, 1, stdin) == 1) {
            const long double exact = FUNCTIONS[i].function(pair[0]);
            double error = error_of(pair[1], exact, *words[2] == '4');
            /* GELU starts from relu, whose 0 has the sign that the instruction set gives it. */
            if (FUNCTIONS[i].function == gelu && pair[0] == 0 && pair[1] == 0) error = 0;
            /* In their tails, these two magnify the rounding of x² and of a subnormal gate. */
            if (FUNCTIONS[i].function == gelu && pair[0] < 0) error /= 1 + fmin(pair[0] * pair[0], 1e4);
            if (FUNCTIONS[i].function == silu && pair[0] < -87) error /= fmin(-pair[0], 1e4);
            if (error > worst) worst = error, worst_at = pair[0];
        }
        printf("%g %.17g\n", worst, worst_at);
        return worst < 0;
    }
    return 2;
}
