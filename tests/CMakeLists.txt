find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/fuzz/[^/]*$") # a program of its own
add_executable(sluice_tests ${sources})
# GCC objects to a replaced `delete` that it can see into.
set_source_files_properties(support/allocations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(sluice_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(sluice_tests PRIVATE sluice_core sluice_all_headers GTest::gmock GTest::gtest_main PkgConfig::highway)
# The code under test is in the library, so optimising the tests would only slow the build.
target_compile_options(sluice_tests PRIVATE -O1)

# Excluded, so that it is not installed.
add_subdirectory(support/toy_ports EXCLUDE_FROM_ALL)
add_dependencies(sluice_tests toy_ports)
