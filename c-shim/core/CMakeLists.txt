file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tensorbridge_core OBJECT ${sources})
target_include_directories(tensorbridge_core PRIVATE .)
# Most loops here go over one or two axes, where setting up vectors costs more than it saves.
set_source_files_properties(fortran.c call/block.c call/call.c call/check.c call/schedule.c call/shapes.c
 model/slices.c
  PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
if(MINGW)
  # Unoptimised, its wide vectors crash MinGW's GCC 12.
  set_source_files_properties(copy/real_patches.c PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Debug>:-O1>")
endif()

foreach(kind SHARED STATIC)
  string(TOLOWER "tensorbridge_${kind}" target)
  add_library(${target} ${kind} $<TARGET_OBJECTS:tensorbridge_core> $<TARGET_OBJECTS:tensorbridge_native>)
  target_link_libraries(${target} PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME tensorbridge)
endforeach()
if(LINUX)
  # Threads and exported tensors keep pointers to its functions, so it must never be unloaded.
  target_link_options(tensorbridge_shared PRIVATE "LINKER:-z,nodelete" "LINKER:-Bsymbolic-functions")
elseif(WIN32)
  # Windows has no run path. So programs link the static library, and this one, which others open, needs no DLL of MinGW's.
  target_link_options(tensorbridge_shared PRIVATE -static)
endif()
set_target_properties(tensorbridge_shared PROPERTIES SOVERSION 2 INSTALL_NAME_DIR @rpath)
install(TARGETS tensorbridge_shared LIBRARY DESTINATION lib COMPONENT core RUNTIME DESTINATION lib COMPONENT core)
install(TARGETS tensorbridge_static ARCHIVE DESTINATION lib COMPONENT core)
