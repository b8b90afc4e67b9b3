# What `cmake --install` puts in place, and the same door for the plug-ins in this tree.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Beside the core library, both here and once installed.
set(plugin_folder sluice-plugins)
set_source_files_properties(pipeline/plugins/plugins.cpp PROPERTIES COMPILE_DEFINITIONS
                            SLUICE_PLUGIN_FOLDER="${plugin_folder}" SKIP_UNITY_BUILD_INCLUSION ON)

# The ready-made pipelines, as seen from the core library.
set(built_pipelines sluice-pipelines)
file(RELATIVE_PATH build_to_pipelines ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/config/pipelines)
file(CREATE_LINK ${build_to_pipelines} ${PROJECT_BINARY_DIR}/${built_pipelines} SYMBOLIC)
file(RELATIVE_PATH lib_to_pipelines ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_DATADIR}/sluice/pipelines)
set_source_files_properties(
  config/ready_made.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS
  "SLUICE_BUILT_PIPELINES=\"${built_pipelines}\";SLUICE_INSTALLED_PIPELINES=\"${lib_to_pipelines}\"")

include(cmake/PublicHeaders.cmake)
set(public_root ${PROJECT_BINARY_DIR}/roots/public)
file(REMOVE_RECURSE ${public_root})
foreach(header IN LISTS public_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sluice/${folder} COMPONENT development)
  file(MAKE_DIRECTORY ${public_root}/sluice/${folder})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${header} ${public_root}/sluice/${header} SYMBOLIC)
endforeach()

# Stages derive from the core's classes and inline its code, so any change to a header may break a built plug-in.
set(stamps ${PROJECT_BINARY_DIR}/stamps)
add_custom_command(
  OUTPUT ${stamps}/core_stamp.cpp ${stamps}/plugin_stamp.cpp
  COMMAND ${CMAKE_COMMAND} -Dversion=${PROJECT_VERSION} "-Dheaders=${public_headers}" -Dfolder=${stamps} -P
          cmake/package/WriteStamps.cmake
  DEPENDS ${public_headers} cmake/package/WriteStamps.cmake
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMENT "Writing the plug-in stamps" VERBATIM)
target_sources(sluice_core PRIVATE ${stamps}/core_stamp.cpp)

add_library(sluice_public INTERFACE)
target_include_directories(sluice_public INTERFACE ${public_root})
target_link_libraries(sluice_public INTERFACE $<TARGET_FILE:sluice_core> fmt::fmt Threads::Threads Boost::headers)
add_dependencies(sluice_public sluice_core)
add_library(Sluice::sluice ALIAS sluice_public)
set(SLUICE_PLUGIN_STAMP ${stamps}/plugin_stamp.cpp)
set(SLUICE_PLUGIN_OUTPUT_DIR ${PROJECT_BINARY_DIR}/${plugin_folder})
set(SLUICE_PLUGIN_INSTALL_DIR ${CMAKE_INSTALL_LIBDIR}/${plugin_folder})
include(cmake/package/SluicePlugin.cmake)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sluice PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_target_properties(sluice sluice_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS sluice sluice_core COMPONENT runtime)
install(DIRECTORY config/pipelines DESTINATION ${CMAKE_INSTALL_DATADIR}/sluice COMPONENT runtime)

set(package ${PROJECT_BINARY_DIR}/package)
set(package_destination ${CMAKE_INSTALL_LIBDIR}/cmake/Sluice)
configure_package_config_file(
  cmake/package/SluiceConfig.cmake.in ${package}/SluiceConfig.cmake INSTALL_DESTINATION ${package_destination}
  PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(${package}/SluiceConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${package}/SluiceConfig.cmake ${package}/SluiceConfigVersion.cmake cmake/package/SluicePlugin.cmake
              cmake/Cuda.cmake ${SLUICE_PLUGIN_STAMP} DESTINATION ${package_destination} COMPONENT development)

install(SCRIPT cmake/package/InstallGenerated.cmake
        CODE "sluice_install_generated([[$<TARGET_FILE:sluice>]] [[${CMAKE_INSTALL_DATADIR}]])" COMPONENT system)
install(FILES config/systemd/sluice@.service DESTINATION lib/systemd/system COMPONENT system)
set(manual ${CMAKE_INSTALL_DATADIR}/doc/sluice)
install(FILES README.md DESTINATION ${manual} COMPONENT system)
install(DIRECTORY docs DESTINATION ${manual} COMPONENT system)
install(FILES docs/licences.md DESTINATION ${manual} RENAME copyright COMPONENT system)
