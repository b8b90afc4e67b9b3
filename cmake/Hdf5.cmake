# sluice-hdf5, the only program that links the HDF5 library. It lies beside the core library, both here and once installed.
# Without it, HDF5 files are refused with a message.
option(SLUICE_HDF5 "Read HDF5 files" ON)
pkg_check_modules(hdf5 QUIET IMPORTED_TARGET hdf5)
if(NOT SLUICE_HDF5 OR NOT hdf5_FOUND)
  message(WARNING "Building without HDF5, so its files will be refused")
  return()
endif()

file(GLOB hdf5_sources CONFIGURE_DEPENDS tools/hdf5/*.cpp)
add_executable(sluice-hdf5 ${hdf5_sources})
target_link_libraries(sluice-hdf5 PRIVATE sluice_all_headers PkgConfig::hdf5)
set_target_properties(sluice-hdf5 PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS sluice-hdf5 DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
add_dependencies(sluice_core sluice-hdf5)
set_source_files_properties(stages/formats/hdf5/hdf5.cpp PROPERTIES COMPILE_DEFINITIONS SLUICE_WITH_HDF5)
if(SLUICE_UNITY)
  sluice_join_folders(sluice-hdf5)
endif()
