# The native engine. Each file of kernels/sets selects its own instruction set, and is empty on another architecture.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tensorbridge_native OBJECT ${sources})
target_link_libraries(tensorbridge_native PRIVATE tensorbridge_plan)
set_target_properties(tensorbridge_native PROPERTIES
  C_STANDARD 11 C_STANDARD_REQUIRED ON POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
# Results must not depend on the user's flags, or on where the compiler chose to fuse a multiplication.
target_compile_options(tensorbridge_native PRIVATE -O2 -fno-fast-math -ffp-contract=off -fno-math-errno)
