# sluice_add_plugin(NAME SOURCE...) builds libNAME.so, and installs it where `plugins: [NAME]` finds it.
# Without CUDA the .cu sources are left out. With none of them, the plug-in's stages always run on the CPU.
function(sluice_add_plugin name)
  set(sources ${ARGN})
  if(NOT SLUICE_CUDA)
    list(FILTER sources EXCLUDE REGEX "\\.cu$")
  endif()
  set(with_cuda 0)
  if(sources MATCHES "\\.cu(;|$)")
    set(with_cuda 1)
  endif()

  add_library(${name} MODULE ${sources} ${SLUICE_PLUGIN_STAMP})
  target_link_libraries(${name} PRIVATE Sluice::sluice)
  target_compile_definitions(${name} PRIVATE SLUICE_WITH_CUDA=${with_cuda})
  set_target_properties(${name} PROPERTIES CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_SCAN_FOR_MODULES OFF)
  if(SLUICE_PLUGIN_OUTPUT_DIR)
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SLUICE_PLUGIN_OUTPUT_DIR})
  endif()

  # The core's own arithmetic: nothing is fused behind the author's back, and loops can be vectorised.
  target_compile_options(${name} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno;-fno-trapping-math;-fno-semantic-interposition>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr>"
    "$<$<CONFIG:>:-O3>")
  # It has a CUDA runtime of its own, so it must launch its kernels with its own copies of the headers' functions.
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined)
  install(TARGETS ${name} LIBRARY DESTINATION ${SLUICE_PLUGIN_INSTALL_DIR} COMPONENT runtime)
endfunction()
