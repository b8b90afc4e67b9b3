cmake_minimum_required(VERSION 3.25)
project(Clip LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(Sluice 0.1 REQUIRED)
endif()
sluice_add_plugin(clip clip.cpp clip_gpu.cu)
