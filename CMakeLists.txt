cmake_minimum_required(VERSION 3.25)
project(Sluice VERSION 0.1.0 DESCRIPTION "A real-time streaming trigger" LANGUAGES CXX)

option(SLUICE_TESTS "Build the test suite" OFF)
option(SLUICE_FUZZ "Build the fuzz targets with libFuzzer, which needs Clang" OFF)
option(SLUICE_WERROR "Treat compiler warnings as errors" OFF)
option(SLUICE_UNITY "Compile each folder as one file: a much quicker first build, and slower later ones" OFF)
set(SLUICE_SANITIZE "" CACHE STRING "A value for -fsanitize, such as thread or address,undefined")

if(SKBUILD) # No `make` has installed them, and CMake would stop at the first.
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/setup --missing build python OUTPUT_VARIABLE missing)
  if(missing)
    message(WARNING "If the build fails, it may lack these. On Debian or Ubuntu: sudo apt-get install ${missing}")
  endif()
endif()

include(cmake/Toolchain.cmake)
include(cmake/Layers.cmake)

find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pegtl 3.2 REQUIRED)
find_package(PkgConfig REQUIRED)
find_library(SLUICE_LIBCSV csv REQUIRED)
pkg_check_modules(fftw REQUIRED IMPORTED_TARGET fftw3 fftw3f)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET icu-uc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(zmq REQUIRED IMPORTED_TARGET libzmq)

sluice_layer(kernels PRIVATE PkgConfig::highway PkgConfig::fftw ${CMAKE_DL_LIBS})
sluice_layer(pipeline PUBLIC sluice_kernels fmt::fmt Threads::Threads Boost::headers
             PRIVATE nlohmann_json::nlohmann_json PkgConfig::icu PkgConfig::zlib ${CMAKE_DL_LIBS})
sluice_layer(stages PUBLIC sluice_pipeline
             PRIVATE PkgConfig::icu PkgConfig::xxhash PkgConfig::zip PkgConfig::zlib PkgConfig::zmq
                     nlohmann_json::nlohmann_json taocpp::pegtl ${SLUICE_LIBCSV})
sluice_layer(config PUBLIC sluice_pipeline PRIVATE PkgConfig::yaml)
sluice_layer(tools PUBLIC sluice_config_headers sluice_stages_headers sluice_pipeline fmt::fmt
             PRIVATE CLI11::CLI11 PkgConfig::zmq nlohmann_json::nlohmann_json)

target_compile_definitions(sluice_kernels PUBLIC SLUICE_WITH_CUDA=$<BOOL:${SLUICE_CUDA}>)
# SSSE3 would lengthen the build for processors that no trigger runs on.
target_compile_definitions(sluice_kernels PRIVATE HWY_DISABLED_TARGETS=HWY_SSSE3)
target_compile_definitions(sluice_tools PUBLIC SLUICE_VERSION="${PROJECT_VERSION}")

# Shared, so that the linker keeps every stage that registers itself.
add_library(sluice_core SHARED)
target_link_libraries(sluice_core PUBLIC sluice_kernels sluice_pipeline sluice_stages sluice_config)
target_link_options(sluice_core PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(sluice_core PROPERTIES OUTPUT_NAME sluice)

add_executable(sluice tools/cli/main.cpp)
target_link_libraries(sluice PRIVATE sluice_tools sluice_core)
include(cmake/Monitor.cmake)
include(cmake/Package.cmake)
include(cmake/Hdf5.cmake)
include(cmake/Farm.cmake)
include(cmake/Python.cmake)

add_subdirectory(stages/plugins/milkyway)
add_dependencies(sluice milkyway)
# The tests build it against an installed copy. Here it is for clang-tidy, and for a machine that cannot build.
add_subdirectory(stages/plugins/example EXCLUDE_FROM_ALL)
set_target_properties(clip PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(cmake/Debian.cmake)

if(SLUICE_TESTS)
  add_subdirectory(tests)
endif()
if(SLUICE_TESTS OR SLUICE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

if(SLUICE_UNITY)
  sluice_join_folders(sluice_pipeline sluice_stages sluice_config sluice_tools)
  if(SLUICE_CUDA)
    sluice_join_cuda(sluice_kernels)
  endif()
  if(SLUICE_TESTS)
    sluice_join_folders(sluice_tests)
  endif()
endif()
