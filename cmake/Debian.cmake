# `cpack` makes the package sluice, and sluice-farm apart from it, so that only a farm needs Open MPI.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME sluice)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                                                WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "Local build <root@localhost>" CACHE STRING "Who answers for the Debian packages")
# The CUDA runtime is linked in, and the driver and cuFFT are loaded only if they are there, so none of them is named.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR})

set(CPACK_DEBIAN_MAIN_PACKAGE_NAME sluice)
set(CPACK_DEBIAN_MAIN_DESCRIPTION
    "Sluice searches streams from detectors and telescopes, on the CPU or on an
NVIDIA GPU, and publishes the few events that are worth keeping. This package
has the program, its ready-made pipelines and the headers for plug-ins.")
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS bitshuffle)
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "sluice-farm, bash-completion, cmake, g++, libboost-dev, libfmt-dev")

set(CPACK_DEBIAN_FARM_PACKAGE_NAME sluice-farm)
set(CPACK_DEBIAN_FARM_DESCRIPTION "This package has sluice-farm, which runs a pipeline on many processes\nwith Open MPI.")
set(CPACK_DEBIAN_FARM_PACKAGE_DEPENDS "sluice (= ${PROJECT_VERSION}), openmpi-bin")

get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
list(REMOVE_ITEM CPACK_COMPONENTS_ALL python) # which is for the wheel
include(CPack)
foreach(component runtime development system)
  cpack_add_component(${component} GROUP main)
endforeach()
