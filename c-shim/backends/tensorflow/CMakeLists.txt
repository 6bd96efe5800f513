# The pip wheel keeps the C API in libtensorflow_cc, at the top of its folder.
find_file(library NAMES libtensorflow.so.2 libtensorflow.so libtensorflow_cc.so.2
  PATHS "${TENSORBRIDGE_TENSORFLOW}" PATH_SUFFIXES lib lib64 "lib/${CMAKE_LIBRARY_ARCHITECTURE}"
  NO_DEFAULT_PATH NO_CACHE)
find_path(headers tensorflow/c/c_api.h PATHS "${TENSORBRIDGE_TENSORFLOW}/include" NO_DEFAULT_PATH NO_CACHE)
if(NOT library OR NOT headers)
  message(FATAL_ERROR "TENSORBRIDGE_TENSORFLOW is '${TENSORBRIDGE_TENSORFLOW}', which does not hold TensorFlow's C "
    "library and headers. Give a prefix with lib/ and include/, or a wheel's tensorflow folder.")
endif()

set(abseil_namespace "")
if(EXISTS "${headers}/absl/base/options.h")
  file(STRINGS "${headers}/absl/base/options.h" abseil_namespace REGEX "^#define ABSL_OPTION_INLINE_NAMESPACE_NAME ")
  string(REGEX REPLACE ".* " "" abseil_namespace "${abseil_namespace}")
endif()

tensorbridge_add_backend(tensorflow
  SOURCES backend.c describe.c frozen_graph.c graph.c library.c messages.c outline.c run.c saved_model.c session.c
          variables.c ../wire.c
  INCLUDES "${headers}")
target_compile_definitions(tensorbridge_tensorflow PRIVATE
  "TB_TENSORFLOW_LIBRARY=\"${library}\"" "TB_ABSEIL_NAMESPACE=\"${abseil_namespace}\"")
target_link_libraries(tensorbridge_tensorflow PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
