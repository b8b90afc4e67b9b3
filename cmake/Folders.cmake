# One target for each folder of the source, each able to include only the folders that it names.

# sluice_include_root(NAME FOLDER...) makes a folder of links, under which just these appear as "sluice/FOLDER/...".
function(sluice_include_root name)
  set(root ${PROJECT_BINARY_DIR}/roots/${name})
  file(REMOVE_RECURSE ${root})
  foreach(folder IN LISTS ARGN)
    set(linked ${folder})
    if(folder STREQUAL pipeline) # Its subfolders are targets of their own.
      file(GLOB linked RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/pipeline/*.hpp)
    endif()
    foreach(path IN LISTS linked)
      cmake_path(GET path PARENT_PATH parent)
      file(MAKE_DIRECTORY ${root}/sluice/${parent})
      file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${path} ${root}/sluice/${path} SYMBOLIC)
    endforeach()
  endforeach()
endfunction()

# sluice_folder(FOLDER [USES folders...] [LINKS libraries...]) builds a folder as the object library sluice_FOLDER, with
# underscores for slashes. It may include the folders that it uses, which must come before it, and what those use. So there
# can be no circle. Sources are globbed: a new stage is one new file.
function(sluice_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  string(REPLACE / _ name ${folder})
  set(visible ${folder})
  foreach(used IN LISTS arg_USES)
    string(REPLACE / _ used_name ${used})
    get_target_property(more sluice_${used_name} SLUICE_FOLDERS)
    list(APPEND visible ${more})
  endforeach()
  list(REMOVE_DUPLICATES visible)
  sluice_include_root(${name} ${visible})

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.cu)
  list(FILTER sources EXCLUDE REGEX "/cli/[a-z_]*main\\.cpp$") # each belongs to one program
  if(folder STREQUAL pipeline)
    list(FILTER sources INCLUDE REGEX "/pipeline/[^/]*$")
  endif()
  if(NOT SLUICE_CUDA)
    list(FILTER sources EXCLUDE REGEX "\\.cu$")
  endif()
  add_library(sluice_${name} OBJECT ${sources})
  set_target_properties(sluice_${name} PROPERTIES SLUICE_FOLDERS "${visible}")
  target_include_directories(sluice_${name} PRIVATE ${PROJECT_BINARY_DIR}/roots/${name})
  target_link_libraries(sluice_${name} PRIVATE sluice_common ${arg_LINKS})
  if(SLUICE_UNITY AND NOT folder STREQUAL kernels) # Highway includes a kernel's file again for each instruction set.
    sluice_join_folders(sluice_${name})
  endif()
endfunction()

# sluice_link_folders(TARGET FOLDER...) links the code of these folders into a program or a library.
function(sluice_link_folders target)
  list(TRANSFORM ARGN REPLACE / _ OUTPUT_VARIABLE names)
  list(TRANSFORM names PREPEND sluice_)
  target_link_libraries(${target} PRIVATE ${names})
endfunction()

# sluice_join_folders(TARGET...) compiles the sources of each folder as one, since headers take most of the time.
# Private names must then be unique within a folder, apart from kRegistration, which a macro makes so.
function(sluice_join_folders)
  foreach(target IN LISTS ARGN)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(GET source PARENT_PATH folder)
      string(REGEX REPLACE "(/tests/[a-z]+)/[a-z_/]+$" "\\1" folder ${folder}) # fewer, since each parses GoogleTest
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
