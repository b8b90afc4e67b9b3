# sluice_format_library(NAME MODULE SOURCE) gives one format's source file a library, if pkg-config finds MODULE and the
# option SLUICE_NAME is left on. Without it, files of that format are refused with a message.
function(sluice_format_library name module source)
  pkg_check_modules(${module} QUIET IMPORTED_TARGET ${module})
  option(SLUICE_${name} "Read the files that need ${name}" ON)
  if(NOT SLUICE_${name} OR NOT ${module}_FOUND)
    message(WARNING "Building without ${name}, so ${source} will refuse its files")
    return()
  endif()
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS SLUICE_WITH_${name}
                              INCLUDE_DIRECTORIES "${${module}_INCLUDE_DIRS}")
  target_link_libraries(sluice_core PRIVATE PkgConfig::${module})
endfunction()
