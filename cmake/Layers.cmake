# sluice_layer(FOLDER [PUBLIC libs...] [PRIVATE libs...]) builds a top-level folder as an object library.
#
# Each layer's headers appear as "sluice/FOLDER/..." under an include root of its own, so a layer that
# includes one it does not link fails to compile. Sources are globbed: a new stage is one new file.
function(sluice_layer folder)
  set(root ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${root}/sluice)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${root}/sluice/${folder} SYMBOLIC)
  add_library(sluice_${folder}_headers INTERFACE)
  target_include_directories(sluice_${folder}_headers INTERFACE ${root})

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.cu)
  list(FILTER sources EXCLUDE REGEX "/tools/(farm/[^/]*|hdf5/.*|python/.*|cli/(farm_)?main.cpp)$") # these belong to one program
  list(FILTER sources EXCLUDE REGEX "/stages/plugins/") # each is a library of its own
  if(NOT SLUICE_CUDA)
    list(FILTER sources EXCLUDE REGEX "\\.cu$")
  endif()
  add_library(sluice_${folder} OBJECT ${sources})
  target_link_libraries(sluice_${folder} PUBLIC sluice_${folder}_headers ${ARGN})
endfunction()

# sluice_join_folders(TARGET...) compiles the sources of each folder as one, since headers take most of the time.
# Private names must then be unique within a folder, apart from kRegistration, which a macro makes so.
function(sluice_join_folders)
  foreach(target IN LISTS ARGN)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_UNIQUE_ID kRegistration)
    # It takes a joined source for a header.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endforeach()
endfunction()

# sluice_join_cuda(TARGET) does the like for its CUDA sources, in a few groups. CMake itself can only from 3.31 on.
function(sluice_join_cuda target)
  set(groups 4)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cu$")
  set(count 0)
  foreach(source IN LISTS sources)
    math(EXPR group "${count} % ${groups}")
    math(EXPR count "${count} + 1")
    # Relative, so that ccache knows it from another clone.
    file(RELATIVE_PATH relative ${PROJECT_BINARY_DIR}/joined ${source})
    string(APPEND includes_${group} "#include \"${relative}\"\n")
    set_source_files_properties(${source} PROPERTIES HEADER_FILE_ONLY ON)
  endforeach()
  math(EXPR last "${groups} - 1")
  foreach(group RANGE ${last})
    file(CONFIGURE OUTPUT joined/${target}_${group}.cu CONTENT "${includes_${group}}")
    target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/joined/${target}_${group}.cu)
  endforeach()
endfunction()
