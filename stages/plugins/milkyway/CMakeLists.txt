cmake_minimum_required(VERSION 3.25)
project(MilkyWay LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(Sluice 0.1 REQUIRED)
endif()

set(host_sources
    evaluation.cpp likelihood_stage.cpp model.cpp tables.cpp
    files/line_form.cpp files/parameter_file.cpp files/parameter_format.cpp files/star_file.cpp files/table_form.cpp
    files/words.cpp)
sluice_add_plugin(milkyway ${host_sources} kernels/steps_cpu.cpp kernels/steps_gpu.cu)
target_include_directories(milkyway PRIVATE ${PROJECT_SOURCE_DIR})

if(SLUICE_UNITY)
  set_source_files_properties(${host_sources} PROPERTIES UNITY_GROUP host)
  set_target_properties(milkyway PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endif()
