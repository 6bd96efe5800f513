"""`harnesses.py FILE N` writes up to N of each group of JAX's own operator tests, in the types that a plan has."""

import collections
import random
import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
from cases import write

jax.config.update("jax_enable_x64", True)
from jax._src.internal_test_util.test_harnesses import all_harnesses

HELD = {"bool", "float32", "float64", "complex64", "complex128"}
HELD |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def real_parts(tree):
    return jax.tree.map(lambda x: [x.real, x.imag] if jnp.iscomplexobj(x) else x, tree)


def add(file, harness):
    arguments = harness.dyn_args_maker(np.random.RandomState(0))

    def function(*given):
        whole = [jax.lax.complex(*x) if isinstance(x, list) else x for x in given]
        results = jax.tree.leaves(harness.dyn_fun(*whole))
        if harness.group_name == "svd" and len(results) == 3:
            # Any basis will do for the vectors that have no singular value, so their span is compared.
            (values, left, right), count = results, results[0].shape[-1]
            sides = [left, right.mT]
            spans = [own[..., count:] @ own[..., count:].mT.conj() for own in sides]
            results = [values, *(own[..., :count] for own in sides), *spans]
        if harness.group_name in ("eigh", "svd"):
            results = [abs(x) for x in results]  # a vector's sign is free
        if harness.group_name == "sort" and not harness.params["is_stable"]:
            results = results[: harness.params["num_keys"]]  # so is the order of equal keys
        return real_parts(results)

    if any(jnp.result_type(x).name not in HELD for x in jax.tree.leaves(arguments)):
        return
    # A plan does not tell NaNs apart by their signs.
    parts = real_parts([np.where(np.isnan(x), np.abs(x), x).astype(jnp.result_type(x)) for x in arguments])
    write(file, harness.fullname, function, parts, group=harness.group_name)


def main(path, most):
    warnings.simplefilter("ignore")
    groups = collections.defaultdict(list)
    for harness in all_harnesses:
        if np.dtype(harness.dtype).name in HELD and harness.filter("cpu"):
            groups[harness.group_name].append(harness)
    with open(path, "w") as file:
        for harnesses in groups.values():
            random.Random(0).shuffle(harnesses)
            for harness in harnesses[:most]:
                try:
                    add(file, harness)
                except (ValueError, TypeError, NotImplementedError) as error:
                    print(f"JAX does not export {harness.fullname}: {str(error)[:80]}", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
