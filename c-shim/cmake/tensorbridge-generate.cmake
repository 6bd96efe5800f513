# tensorbridge_generate(TARGET MODEL path NAME name [OUT folder] [OPTIONS flag...])
#
# Adds the module NAME_mod to TARGET, links TARGET to tensorbridge::fortran, and generates the module again whenever
# the model changes. Where there is no tensorbridge command, a module that is already in OUT is used as it is.
function(tensorbridge_generate target)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "MODEL;NAME;OUT" "OPTIONS")
  if(NOT DEFINED module_MODEL OR NOT DEFINED module_NAME OR module_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Write tensorbridge_generate(TARGET MODEL path NAME name [OUT folder] [OPTIONS flag...]).")
  endif()
  if(NOT module_OUT)
    set(module_OUT "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  get_filename_component(model "${module_MODEL}" ABSOLUTE)
  get_filename_component(out "${module_OUT}" ABSOLUTE)
  set(source "${out}/${module_NAME}_mod.f90")

  find_program(TENSORBRIDGE_COMMAND tensorbridge DOC "The tensorbridge command line")
  if(TENSORBRIDGE_COMMAND)
    set(model_files "${model}")
    if(IS_DIRECTORY "${model}")
      file(GLOB_RECURSE model_files CONFIGURE_DEPENDS "${model}/saved_model.pb" "${model}/variables/*")
    endif()
    # The date is kept on a file of its own, so that a module that comes out the same is not compiled again.
    set(stamp "${CMAKE_CURRENT_BINARY_DIR}/${target}_${module_NAME}.stamp")
    target_sources(${target} PRIVATE "${stamp}")
    add_custom_command(OUTPUT "${stamp}" BYPRODUCTS "${source}" DEPENDS ${model_files} VERBATIM
      COMMAND "${TENSORBRIDGE_COMMAND}" generate "${model}" --name "${module_NAME}" --out "${out}" ${module_OPTIONS}
      COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}")
  elseif(NOT EXISTS "${source}")
    message(FATAL_ERROR "There is no tensorbridge command, and no ${source}. Put the command on PATH or in "
      "TENSORBRIDGE_COMMAND, or generate the module on another machine and give its folder as OUT.")
  endif()
  target_sources(${target} PRIVATE "${source}")
  if(NOT "--standalone" IN_LIST module_OPTIONS)
    target_link_libraries(${target} PUBLIC tensorbridge::fortran)
  endif()
  if("--mpi" IN_LIST module_OPTIONS)
    find_package(MPI REQUIRED COMPONENTS Fortran)
    target_link_libraries(${target} PUBLIC MPI::MPI_Fortran)
  endif()
endfunction()
