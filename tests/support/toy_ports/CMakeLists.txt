sluice_add_plugin(toy_ports toy_ports.cpp)
set_target_properties(toy_ports PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
