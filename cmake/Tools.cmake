# The libraries of tools/, which print nothing and know no options, and the command line on top of them.

include(cmake/Monitor.cmake)

sluice_folder(tools/pages USES pipeline/text)
sluice_folder(tools/common USES ${core_folders})
sluice_folder(tools/control USES tools/common LINKS PkgConfig::zmq)
sluice_folder(tools/listen USES tools/common LINKS PkgConfig::zmq)
sluice_folder(tools/monitor USES tools/common tools/pages LINKS PkgConfig::prometheus)
sluice_folder(tools/plot USES tools/common tools/pages)
sluice_folder(tools/replay USES tools/common)
sluice_folder(tools/send USES tools/common LINKS PkgConfig::zmq)
sluice_folder(tools/tune USES tools/common tools/pages)
sluice_folder(tools/bench USES tools/send LINKS PkgConfig::zmq)
sluice_folder(tools/cli USES tools/bench tools/control tools/listen tools/plot tools/replay tools/tune
              LINKS CLI11::CLI11 PkgConfig::zmq)
# GCC 12 takes the string of a std::variant that holds a number for uninitialised.
target_compile_options(sluice_tools_tune PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_include_directories(sluice_tools_monitor PRIVATE ${PROJECT_BINARY_DIR}/embedded)
target_include_directories(sluice_tools_pages PRIVATE ${PROJECT_BINARY_DIR}/embedded)

# The benchmark carries its scripts.
foreach(name peers/contest peers/libraries peers/ways python_calls)
  file(READ tools/scripts/${name}.py script)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@script@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tools/scripts/${name}.py)
endforeach()
target_include_directories(sluice_tools_bench PRIVATE ${PROJECT_BINARY_DIR}/embedded)

# What the Python module shares with the commands, and all that the commands need.
set(shared_tools tools/common tools/control tools/listen tools/monitor tools/pages tools/tune)
set(command_tools ${shared_tools} tools/bench tools/cli tools/plot tools/replay tools/send)

add_executable(sluice tools/cli/main.cpp)
target_link_libraries(sluice PRIVATE sluice_all_headers sluice_core)
sluice_link_folders(sluice ${command_tools})
