find_path(onnxruntime_include onnxruntime_c_api.h PATHS "${TENSORBRIDGE_ONNXRUNTIME}/include"
          PATH_SUFFIXES onnxruntime onnxruntime/core/session NO_DEFAULT_PATH NO_CACHE)
find_library(onnxruntime_library onnxruntime PATHS "${TENSORBRIDGE_ONNXRUNTIME}"
             PATH_SUFFIXES lib lib64 "lib/${CMAKE_LIBRARY_ARCHITECTURE}" NO_DEFAULT_PATH NO_CACHE)
if(NOT onnxruntime_include OR NOT onnxruntime_library)
  message(FATAL_ERROR "TENSORBRIDGE_ONNXRUNTIME=${TENSORBRIDGE_ONNXRUNTIME} holds no ONNX Runtime. Name a folder with "
                      "onnxruntime_c_api.h under include/ and libonnxruntime.so under lib/; the pip wheel has no header.")
endif()

tensorbridge_add_backend(onnxruntime
  SOURCES api.c backend.c describe.c extents.c messages.c run.c source.c ../wire.c
  INCLUDES "${onnxruntime_include}"
  LIBRARIES "${onnxruntime_library}")
target_link_libraries(tensorbridge_onnxruntime PRIVATE Threads::Threads)
