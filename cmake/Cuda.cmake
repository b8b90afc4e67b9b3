# Enables CUDA if there is a toolkit and SLUICE_CUDA is left on. Plug-ins use it too.

find_program(NVCC nvcc HINTS ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NVCC)
  set(toolkit_found ON)
endif()
option(SLUICE_CUDA "Build the GPU kernels" ${toolkit_found})

if(SLUICE_CUDA)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER ${NVCC})
  endif()
  # CMake's own "all" lists start at architectures that CUDA 13 refuses.
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 CACHE STRING "GPU architectures")
  endif()
  enable_language(CUDA)
  if(CMAKE_VERSION VERSION_LESS 3.25.2) # These do not know that nvcc speaks C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  set(CMAKE_CUDA_STANDARD 20)
else()
  message(STATUS "Building without GPU kernels")
endif()
