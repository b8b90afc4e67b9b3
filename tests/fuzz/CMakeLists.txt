# sluice-fuzz. With SLUICE_FUZZ it has libFuzzer. Without, it replays inputs, so that the tests keep the targets working.

file(GLOB targets CONFIGURE_DEPENDS *.cpp)
add_executable(sluice-fuzz ${targets})
target_include_directories(sluice-fuzz PRIVATE ${PROJECT_SOURCE_DIR})

# Parsers that are in no library. The plug-in's are compiled in, since a target may load nothing.
set(milkyway ${PROJECT_SOURCE_DIR}/stages/plugins/milkyway)
file(GLOB borrowed CONFIGURE_DEPENDS ${milkyway}/files/*.cpp)
add_library(sluice_borrowed OBJECT ${borrowed} ${milkyway}/model.cpp ${PROJECT_SOURCE_DIR}/tools/farm/messages.cpp)
set_target_properties(sluice_borrowed PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

target_include_directories(sluice_borrowed PUBLIC ${milkyway})
target_link_libraries(sluice_borrowed PUBLIC sluice_core sluice_all_headers)
target_link_libraries(sluice-fuzz PRIVATE sluice_borrowed PkgConfig::zmq)
sluice_link_folders(sluice-fuzz ${command_tools})
sluice_join_folders(sluice_borrowed)
if(SLUICE_UNITY)
  sluice_join_folders(sluice-fuzz)
endif()

if(SLUICE_FUZZ)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a
                  OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
  target_link_libraries(sluice-fuzz PRIVATE ${libfuzzer})
  set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS SLUICE_WITH_LIBFUZZER)
  get_target_property(parsers sluice_core LINK_LIBRARIES)
  get_target_property(tools sluice-fuzz LINK_LIBRARIES)
  list(APPEND parsers ${tools})
  list(FILTER parsers INCLUDE REGEX "^sluice_(pipeline|stages|config|tools)")
  list(REMOVE_DUPLICATES parsers)
  foreach(target ${parsers} sluice_borrowed sluice-fuzz)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link -D_GLIBCXX_ASSERTIONS)
  endforeach()
  # The kernels parse nothing, and are slow to optimise.
  target_compile_options(sluice_kernels PRIVATE -O0 -g0 -fno-sanitize=all)
  target_compile_definitions(sluice_kernels PRIVATE HWY_COMPILE_ONLY_STATIC)
else()
  target_compile_options(sluice_borrowed PUBLIC -O0)
endif()
