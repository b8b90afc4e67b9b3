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
  if(NOT SLUICE_CUDA)
    list(FILTER sources EXCLUDE REGEX "\\.cu$")
  endif()
  add_library(sluice_${folder} OBJECT ${sources})
  target_link_libraries(sluice_${folder} PUBLIC sluice_${folder}_headers ${ARGN})
endfunction()
