/* Sizes for free extents in the trial runs by which a back end learns a model's output shapes. */
#ifndef TENSORBRIDGE_TRIAL_EXTENTS_H
#define TENSORBRIDGE_TRIAL_EXTENTS_H

#include "tensorbridge_backend.h"

enum { TB_TRIAL_COUNT = 9 };

/* Trials are in order of preference, and any two differ in every free extent. The first ones are far apart, so that
 * pooling does not make a free extent look fixed, and tell extents from each other. The later ones suit models that
 * need them equal, large or small. */
static inline int64_t tb_trial_extent(int trial, const tb_spec *spec, int32_t axis) {
    static const int64_t leading[TB_TRIAL_COUNT] = {17, 3, 6, 8, 24, 2, 1, 4, 128};
    static const int64_t others[TB_TRIAL_COUNT] = {16, 40, 64, 8, 24, 256, 1, 4, 128};
    if (spec->shape[axis] >= 0) return spec->shape[axis];
    if (axis == 0) return leading[trial];
    return others[trial] + (trial == 0 ? 4 * (axis - 1) : 0);
}

/* The shape of `inputs[index]` in a trial. Extents that must be equal take the size of the first of them. Returns false
 * if free extents would make the array too large to be worth trying. */
static inline bool tb_trial_shape(int trial, const tb_backend_tensor *inputs, size_t index, int64_t *shape) {
    const tb_spec *spec = &inputs[index].spec;
    double growth = 1;
    for (int32_t axis = 0; axis < spec->rank; axis++) {
        shape[axis] = tb_trial_extent(trial, spec, axis);
        for (size_t other = index + 1; spec->shape[axis] < TB_ANY && other-- > 0;)
            for (int32_t place = inputs[other].spec.rank; place-- > 0;)
                if (inputs[other].spec.shape[place] == spec->shape[axis])
                    shape[axis] = tb_trial_extent(trial, &inputs[other].spec, place);
        if (spec->shape[axis] < 0) growth *= (double)shape[axis];
    }
    return growth <= (1 << 24);
}

#endif
