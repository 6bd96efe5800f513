add_library(tensorbridge_core OBJECT
  arena.c array.c batch.c blocks.c copy.c copy_kernels.c dlpack.c error.c find_batch.c fortran.c handles.c identify.c
  load.c model.c npy_file.c operands.c plugins.c predict.c record.c repeat.c run.c signature.c staging.c tensor.c
  thread.c tools.c torch_files.c training.c worker.c
  call/again.c
  call/block.c call/bounds.c call/call.c call/cells.c call/entries.c call/fields.c call/messages.c call/other_strips.c
  call/passes.c call/pieces.c call/plan.c call/real_strips.c call/request.c call/transfer.c)
# Most loops here go over one or two axes, where setting up vectors costs more than it saves.
set_source_files_properties(fortran.c predict.c call/again.c call/block.c call/pieces.c call/request.c
  PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)

foreach(kind SHARED STATIC)
  string(TOLOWER "tensorbridge_${kind}" target)
  add_library(${target} ${kind} $<TARGET_OBJECTS:tensorbridge_core> $<TARGET_OBJECTS:tensorbridge_native>)
  target_link_libraries(${target} PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME tensorbridge)
endforeach()
# Threads and exported tensors keep pointers to its functions, so it must never be unloaded.
target_link_options(tensorbridge_shared PRIVATE "LINKER:-z,nodelete" "LINKER:-Bsymbolic-functions")
set_target_properties(tensorbridge_shared PROPERTIES SOVERSION 1)
install(TARGETS tensorbridge_shared LIBRARY DESTINATION lib COMPONENT core)
install(TARGETS tensorbridge_static ARCHIVE DESTINATION lib COMPONENT core)
