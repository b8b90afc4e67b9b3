# The Python module, if SLUICE_PYTHON is on. A wheel is the package, with the `runtime` component inside it.

option(SLUICE_PYTHON "Build the Python module, with the nanobind that Python_EXECUTABLE has" OFF)
if(NOT SLUICE_PYTHON)
  return()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB python_sources CONFIGURE_DEPENDS tools/python/native/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${python_sources})
get_target_property(core_and_common sluice_tools_common SLUICE_FOLDERS)
sluice_include_root(tools_python ${core_and_common} tools/listen tools/tune tools/python)
target_include_directories(_native PRIVATE ${PROJECT_BINARY_DIR}/roots/tools_python)
target_link_libraries(_native PRIVATE sluice_core)
sluice_link_folders(_native ${shared_tools})
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR} INSTALL_RPATH_USE_LINK_PATH ON
                                         LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/sluice)
install(TARGETS _native LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
if(SKBUILD)
  install(FILES tools/python/_sluice_command.py DESTINATION ${SKBUILD_PLATLIB_DIR} COMPONENT python)
endif()
if(SLUICE_UNITY)
  sluice_join_folders(_native)
endif()

# So that the package can be imported from the build folder's python/.
file(GLOB python_files CONFIGURE_DEPENDS tools/python/sluice/*.py tools/python/sluice/*.pyi)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/sluice)
foreach(path IN LISTS python_files)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${PROJECT_BINARY_DIR}/python/sluice/${name} SYMBOLIC)
endforeach()
