# Defines tensorbridge::c, on Linux tensorbridge::align_allocate and, where Fortran is enabled, tensorbridge::fortran.
# Set TENSORBRIDGE_STATIC before find_package to link the static library, as Windows always does. All paths are relative
# to this file.
include("${CMAKE_CURRENT_LIST_DIR}/tensorbridge-generate.cmake")
get_filename_component(_tensorbridge_lib "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)

if(NOT TARGET tensorbridge::c)
  add_library(tensorbridge::c UNKNOWN IMPORTED)
  set_target_properties(tensorbridge::c PROPERTIES
    IMPORTED_LOCATION "${_tensorbridge_lib}/libtensorbridge${CMAKE_SHARED_LIBRARY_SUFFIX}"
    INTERFACE_INCLUDE_DIRECTORIES "${_tensorbridge_lib}/../include")
  if(NOT WIN32)
    set_target_properties(tensorbridge::c PROPERTIES
      INTERFACE_LINK_OPTIONS "LINKER:-rpath,${_tensorbridge_lib};LINKER:-rpath,${_tensorbridge_lib}/tensorbridge")
  endif()
  if(TENSORBRIDGE_STATIC OR WIN32)
    set_target_properties(tensorbridge::c PROPERTIES
      IMPORTED_LOCATION "${_tensorbridge_lib}/libtensorbridge.a"
      INTERFACE_LINK_LIBRARIES "m;pthread;${CMAKE_DL_LIBS}")
  endif()
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT TARGET tensorbridge::align_allocate)
  add_library(tensorbridge::align_allocate STATIC IMPORTED)
  set_target_properties(tensorbridge::align_allocate PROPERTIES
    IMPORTED_LOCATION "${_tensorbridge_lib}/libtensorbridge_align.a"
    INTERFACE_LINK_OPTIONS "LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--undefined=__wrap_malloc")
endif()

if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET tensorbridge::fortran)
  string(REGEX MATCH "^[0-9]+" _tensorbridge_major "${CMAKE_Fortran_COMPILER_VERSION}")
  set(_tensorbridge_modules "${_tensorbridge_lib}/tensorbridge/${CMAKE_Fortran_COMPILER_ID}-${_tensorbridge_major}")
  if(NOT EXISTS "${_tensorbridge_modules}")
    set(tensorbridge_FOUND FALSE)
    set(tensorbridge_NOT_FOUND_MESSAGE "This tensorbridge was not built for ${CMAKE_Fortran_COMPILER_ID} \
${_tensorbridge_major}. Install it again, into the same prefix, with ${CMAKE_Fortran_COMPILER}.")
    return()
  endif()
  add_library(tensorbridge::fortran STATIC IMPORTED)
  set_target_properties(tensorbridge::fortran PROPERTIES
    IMPORTED_LOCATION "${_tensorbridge_modules}/libtensorbridge_fortran.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_tensorbridge_modules}"
    INTERFACE_LINK_LIBRARIES tensorbridge::c)
  if(_tensorbridge_modules MATCHES "LLVMFlang-19$")
    set_target_properties(tensorbridge::fortran PROPERTIES
      INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:Fortran>:SHELL:-mmlir -allow-assumed-rank>")
  endif()
endif()
