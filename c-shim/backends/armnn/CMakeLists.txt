enable_language(CXX)

find_path(armnn_include armnnTfLiteParser/ITfLiteParser.hpp PATHS "${TENSORBRIDGE_ARMNN}/include"
          NO_DEFAULT_PATH NO_CACHE)
foreach(name armnn armnnTfLiteParser)
  find_library(${name}_library ${name} PATHS "${TENSORBRIDGE_ARMNN}"
               PATH_SUFFIXES lib lib64 "lib/${CMAKE_LIBRARY_ARCHITECTURE}" NO_DEFAULT_PATH NO_CACHE)
endforeach()
if(NOT armnn_include OR NOT armnn_library OR NOT armnnTfLiteParser_library)
  message(FATAL_ERROR "TENSORBRIDGE_ARMNN=${TENSORBRIDGE_ARMNN} holds no Arm NN with its TensorFlow Lite parser. On "
                      "Debian, install libarmnn-dev, libarmnntfliteparser-dev and libarmnn-cpuref-backend22.")
endif()

tensorbridge_add_backend(armnn
  SOURCES backend.cpp checks.cpp network.cpp operator_checks.cpp operator_names.cpp ports.cpp restate.cpp tflite.cpp
  INCLUDES "${armnn_include}"
  LIBRARIES "${armnn_library}" "${armnnTfLiteParser_library}")

set_target_properties(tensorbridge_armnn PROPERTIES CXX_STANDARD 17 UNITY_BUILD ON
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(tensorbridge_armnn PRIVATE -O1)
