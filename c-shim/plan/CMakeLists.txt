# Reading and checking a plan. Whatever links to this compiles its own copy, so a plug-in needs nothing of the core.
add_library(tensorbridge_plan INTERFACE)
target_sources(tensorbridge_plan INTERFACE
  allocations.c bounds.c check_entry.c check_step.c constants.c file.c layout.c ports.c read_entry.c read_steps.c
  reader.c sections.c sha256.c statements.c vocabulary.c)
target_include_directories(tensorbridge_plan INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
