# The monitor's libraries, and the files of its page and of the standalone pages as tables of strings.

pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
find_file(SLUICE_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED DOC "Chart.js 3, as one script")

# Boost.Beast is slow to compile, so its one file is never joined to others.
set_source_files_properties(tools/monitor/http_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

function(sluice_embed_page output)
  set(type.html text/html)
  set(type.css text/css)
  set(type.js text/javascript)
  set(type.svg image/svg+xml)
  set(entries "")
  foreach(path IN LISTS ARGN)
    cmake_path(GET path FILENAME name)
    cmake_path(GET path EXTENSION LAST_ONLY extension)
    file(READ ${path} content)
    string(APPEND entries "{\"/${name}\", \"${type${extension}}; charset=utf-8\", R\"embedded(${content})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@entries@" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()

file(GLOB page CONFIGURE_DEPENDS tools/pages/monitor/*.html tools/pages/monitor/*.css tools/pages/monitor/*.js
     tools/pages/monitor/*.svg)
sluice_embed_page(embedded/monitor_page.inc ${page} ${SLUICE_CHART_JS})

file(GLOB standalone CONFIGURE_DEPENDS tools/pages/standalone/*.css tools/pages/standalone/*.js)
sluice_embed_page(embedded/standalone_pages.inc ${standalone})
