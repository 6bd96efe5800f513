# .mod files and object code are particular to a compiler's major version, so each gets a folder of its own.
string(REGEX MATCH "^[0-9]+" major "${CMAKE_Fortran_COMPILER_VERSION}")
set(COMPILER "${CMAKE_Fortran_COMPILER_ID}-${major}")
set(destination "lib/tensorbridge/${COMPILER}")

set(expanded tensorbridge_arguments.f90 tensorbridge_memory.f90 tensorbridge_views.f90)
list(TRANSFORM expanded PREPEND "templates/" OUTPUT_VARIABLE templates)
list(TRANSFORM templates APPEND ".in")
add_custom_command(OUTPUT ${expanded} DEPENDS expand.cmake ${templates} VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}" "-DCOMPILER=${COMPILER}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/expand.cmake")

add_library(tensorbridge_fortran STATIC ${expanded}
  tensorbridge.f90 tensorbridge_c.f90 tensorbridge_errors.f90 tensorbridge_generated.f90 tensorbridge_requests.f90
  tensorbridge_tensors.f90)
set_target_properties(tensorbridge_fortran PROPERTIES Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/modules")
if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  # -frecursive keeps local variables off static storage, which threads would share.
  target_compile_options(tensorbridge_fortran PRIVATE -std=f2018 -frecursive -Wall -Wextra ${warnings_as_errors})
elseif(CMAKE_Fortran_COMPILER_ID STREQUAL "LLVMFlang")
  # CMake before 3.28 gives Flang neither of these.
  target_compile_options(tensorbridge_fortran PRIVATE -O2 -fPIC)
endif()
# Only tb_pass runs at every call, and optimising the other hundreds of procedures takes a while.
set_source_files_properties(tensorbridge_memory.f90 tensorbridge_views.f90 PROPERTIES COMPILE_OPTIONS -O0)

if(COMPILER STREQUAL "LLVMFlang-19")
  set(MODULE_FLAGS "-mmlir -allow-assumed-rank") # for a generated module's `train`
endif()

configure_file(../cmake/tensorbridge.pc.in tensorbridge.pc @ONLY)
install(TARGETS tensorbridge_fortran ARCHIVE DESTINATION "${destination}" COMPONENT fortran)
install(DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/modules/" DESTINATION "${destination}" COMPONENT fortran
  FILES_MATCHING PATTERN "*.mod")
foreach(name tensorbridge "tensorbridge-${COMPILER}")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/tensorbridge.pc" DESTINATION lib/pkgconfig RENAME "${name}.pc"
    COMPONENT fortran)
endforeach()
