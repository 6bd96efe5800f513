# The native engine. Each file of sets/ selects its own instruction set, and is empty on another architecture.
add_library(tensorbridge_native OBJECT
  sets/avx512_float32.c sets/avx512_float64.c sets/avx2_float32.c sets/avx2_float64.c
  sets/neon_float32.c sets/neon_float64.c sets/portable_float32.c sets/portable_float64.c sets/int64.c
  allocations.c backend.c binding.c bounds.c call.c check_plan.c convert.c dense.c gather.c instruction_sets.c
  map.c pack_weights.c prepare_plan.c read_plan.c reduce.c team.c worker.c)
target_include_directories(tensorbridge_native PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/../../include)
set_target_properties(tensorbridge_native PROPERTIES
  C_STANDARD 11 C_STANDARD_REQUIRED ON POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
# Results must not depend on the user's flags, or on where the compiler chose to fuse a multiplication.
target_compile_options(tensorbridge_native PRIVATE -O2 -fno-fast-math -ffp-contract=off -fno-math-errno)
