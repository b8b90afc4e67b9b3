# Languages, code generation and warnings.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

include(cmake/Cuda.cmake)

# No fused multiply-add on either side: the CPU and the GPU must agree bit for bit.
# Nothing reads errno or the exception flags after arithmetic, and keeping them would stop loops from vectorising.
set(cxx_options -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-semantic-interposition -Wall -Wextra -Wshadow -Wconversion
                -Wno-sign-conversion -Wno-missing-field-initializers)
set(cuda_options --fmad=false --expt-relaxed-constexpr -lineinfo -Xcompiler=-Wall,-Wextra)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND cxx_options -Wno-restrict) # It misfires on "text" + std::string.
endif()
if(SLUICE_WERROR)
  list(APPEND cxx_options -Werror)
  list(APPEND cuda_options --Werror=all-warnings)
endif()
if(SLUICE_SANITIZE)
  list(APPEND cxx_options -fsanitize=${SLUICE_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${SLUICE_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>" "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_options}>")
