# Finds the runtimes, and builds a plug-in for each.

function(tensorbridge_add_backend name)
  cmake_parse_arguments(PARSE_ARGV 1 backend "" "" "SOURCES;INCLUDES;LIBRARIES")
  set(target tensorbridge_${name})
  add_library(${target} MODULE ${backend_SOURCES})
  target_include_directories(${target} SYSTEM PRIVATE ${backend_INCLUDES})
  target_link_libraries(${target} PRIVATE ${backend_LIBRARIES})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  foreach(library IN LISTS backend_LIBRARIES)
    get_filename_component(folder "${library}" DIRECTORY)
    if(IS_ABSOLUTE "${folder}" AND NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
      set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "${folder}")
    endif()
  endforeach()
  install(TARGETS ${target} LIBRARY DESTINATION lib/tensorbridge COMPONENT ${name})
endfunction()

add_subdirectory(backends/device)

# Sets the cache variable to the prefix that holds `header`, unless the user has set it.
function(tensorbridge_find_runtime variable header)
  if(DEFINED ENV{${variable}})
    set(root "$ENV{${variable}}")
  else()
    find_path(root "include/${header}" HINTS ENV CONDA_PREFIX ${CMAKE_PREFIX_PATH} PATHS /usr/local /usr
      NO_DEFAULT_PATH NO_CACHE)
  endif()
  set(${variable} "${root}" CACHE STRING "The runtime's prefix or wheel folder, or OFF to leave it out")
endfunction()

tensorbridge_find_runtime(TENSORBRIDGE_TENSORFLOW tensorflow/c/c_api.h)
tensorbridge_find_runtime(TENSORBRIDGE_TORCH torch/script.h)
tensorbridge_find_runtime(TENSORBRIDGE_ONNXRUNTIME onnxruntime/core/session/onnxruntime_c_api.h)
tensorbridge_find_runtime(TENSORBRIDGE_ARMNN armnnTfLiteParser/ITfLiteParser.hpp)

# The core loads this one first, so that an older copy cannot shut out a runtime that needs it.
execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=libstdc++.so.6
  OUTPUT_VARIABLE compilers_cxx_library OUTPUT_STRIP_TRAILING_WHITESPACE)
set(newest_cxx_library "")
set(newest_cxx_version 0)

foreach(name tensorflow torch onnxruntime armnn)
  string(TOUPPER "TENSORBRIDGE_${name}" variable)
  if(NOT ${variable})
    message(STATUS "tensorbridge: no ${name} back end; set ${variable} for one")
    continue()
  endif()
  message(STATUS "tensorbridge: ${name} back end from ${${variable}}")
  add_subdirectory(backends/${name})
  # A wheel's folder is three levels below its environment's lib.
  foreach(library "${compilers_cxx_library}" "${${variable}}/lib/libstdc++.so.6" "${${variable}}/../../../libstdc++.so.6")
    get_filename_component(file "${library}" REALPATH)
    if(EXISTS "${file}" AND file MATCHES "\\.so\\.([0-9.]+)$" AND CMAKE_MATCH_1 VERSION_GREATER newest_cxx_version)
      set(newest_cxx_version "${CMAKE_MATCH_1}")
      get_filename_component(newest_cxx_library "${library}" ABSOLUTE)
    endif()
  endforeach()
endforeach()

if(newest_cxx_library)
  file(CREATE_LINK "${newest_cxx_library}" "${PROJECT_BINARY_DIR}/libstdc++.so.6" SYMBOLIC)
  install(FILES "${PROJECT_BINARY_DIR}/libstdc++.so.6" DESTINATION lib/tensorbridge)
endif()
