# sluice-farm, if Open MPI is there and the option SLUICE_MPI is left on.

option(SLUICE_MPI "Build sluice-farm" ON)
pkg_check_modules(mpi QUIET IMPORTED_TARGET ompi-c)
if(NOT SLUICE_MPI OR NOT mpi_FOUND)
  message(WARNING "Building without Open MPI, so there will be no sluice-farm")
  return()
endif()

file(GLOB farm_sources CONFIGURE_DEPENDS tools/farm/*.cpp)
add_executable(sluice-farm ${farm_sources})
target_link_libraries(sluice-farm PRIVATE sluice_tools sluice_core PkgConfig::mpi PkgConfig::httplib PkgConfig::prometheus)
target_compile_definitions(sluice-farm PRIVATE OMPI_SKIP_MPICXX)
set_target_properties(sluice-farm PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS sluice-farm)
add_dependencies(sluice sluice-farm)
if(SLUICE_UNITY)
  sluice_join_folders(sluice-farm)
endif()
