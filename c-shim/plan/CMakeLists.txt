# Reading and checking a plan. Whatever links to this compiles its own copy, so a plug-in needs nothing of the core.
add_library(tensorbridge_plan INTERFACE)
file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(tensorbridge_plan INTERFACE ${sources})
target_include_directories(tensorbridge_plan INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
