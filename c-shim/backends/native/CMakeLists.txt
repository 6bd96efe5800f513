# The native engine. Each file of kernels/sets selects its own instruction set, and is empty on another architecture.
set(sets avx512_float32.c avx512_float64.c avx2_float32.c avx2_float64.c neon_float32.c neon_float64.c
  avx512_bfloat16.c portable_bfloat16.c
  portable_float32.c portable_float64.c int64.c)
set(steps epilogue.c extent.c formula.c fusion.c gather.c iota.c lookup.c loop.c map.c product.c random.c reduce.c scatter.c sort.c
  trees.c walk.c winograd.c)
set(run binding.c call.c program.c shared_steps.c thread_pool.c worker.c)
list(TRANSFORM sets PREPEND kernels/sets/)
list(TRANSFORM steps PREPEND steps/)
list(TRANSFORM run PREPEND run/)
add_library(tensorbridge_native OBJECT
  ${sets} ${steps} ${run} kernels/convert.c kernels/instruction_sets.c backend.c profile.c state.c training.c weights.c)
target_link_libraries(tensorbridge_native PRIVATE tensorbridge_plan)
set_target_properties(tensorbridge_native PROPERTIES
  C_STANDARD 11 C_STANDARD_REQUIRED ON POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
# Results must not depend on the user's flags, or on where the compiler chose to fuse a multiplication.
target_compile_options(tensorbridge_native PRIVATE -O2 -fno-fast-math -ffp-contract=off -fno-math-errno)
