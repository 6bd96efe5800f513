# Plans on GPUs. The drivers are opened at run time, so this needs no toolkit.

# Each file of kernels/ becomes an array: map.cl is map_text.
set(texts "")
foreach(name common operators attention fourier gather iota map product random reduce scatter sort trees untiled)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels/${name}.cl)
  file(READ kernels/${name}.cl bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND texts "static const char ${name}_text[] = {${bytes} 0};\n")
endforeach()
file(CONFIGURE OUTPUT kernel_texts.h CONTENT "${texts}")

tensorbridge_add_backend(device
  SOURCES backend.c cache.c call.c driver.c form.c launch.c memory.c source.c
    drivers/cuda.c drivers/cuda_compiler.c drivers/opencl.c ../../core/platform/linux.c ../../core/platform/posix.c
  INCLUDES "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(tensorbridge_device PRIVATE tensorbridge_plan Threads::Threads ${CMAKE_DL_LIBS})
