# find_package(Torch) is not used: for a wheel it demands a CUDA toolkit.
enable_language(CXX)

find_path(torch_include torch/csrc/jit/serialization/import.h
          PATHS "${TENSORBRIDGE_TORCH}/include" NO_DEFAULT_PATH NO_CACHE)
foreach(name torch_cpu c10)
  find_library(${name}_library ${name} PATHS "${TENSORBRIDGE_TORCH}"
               PATH_SUFFIXES lib lib64 "lib/${CMAKE_LIBRARY_ARCHITECTURE}" NO_DEFAULT_PATH NO_CACHE)
endforeach()
if(NOT torch_include OR NOT torch_cpu_library OR NOT c10_library)
  message(FATAL_ERROR "TENSORBRIDGE_TORCH=${TENSORBRIDGE_TORCH} holds no LibTorch. Name a folder with include/torch "
                      "and lib/libtorch_cpu.so, such as a conda environment or a wheel's site-packages/torch.")
endif()

tensorbridge_add_backend(torch
  SOURCES arguments.cpp backend.cpp effects.cpp file.cpp forgiving.cpp graph.cpp outputs.cpp package.cpp
          plain_graph.cpp script.cpp threads.cpp trials.cpp wrapper.cpp
  INCLUDES "${torch_include}" "${torch_include}/torch/csrc/api/include"
  LIBRARIES "${torch_cpu_library}" "${c10_library}")
target_link_libraries(tensorbridge_torch PRIVATE ${CMAKE_DL_LIBS})

# Wheels before 2.7 have libstdc++'s old std::string.
file(STRINGS "${c10_library}" torch_new_strings REGEX "^_ZN3c10.*__cxx11" LIMIT_COUNT 1)
if(NOT torch_new_strings)
  target_compile_definitions(tensorbridge_torch PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
endif()

# One translation unit, as nearly all of the compiler's time goes to LibTorch's headers.
set_target_properties(tensorbridge_torch PROPERTIES CXX_STANDARD 20 UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(tensorbridge_torch PRIVATE -O1)
