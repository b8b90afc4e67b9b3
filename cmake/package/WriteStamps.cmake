# A script. Writes the stamp of this `version` and these `headers` to `folder`, for the core and for plug-ins.
set(digests "")
foreach(header IN LISTS headers)
  file(SHA256 ${header} digest)
  string(APPEND digests "${header} ${digest}\n")
endforeach()
string(SHA256 digest "${digests}")
string(SUBSTRING ${digest} 0 16 digest)

set(opening "#include <sluice/pipeline/plugins/stamp.hpp>\n\n")
set(stamp "{{\"${version}\"}, {\"${digest}\"}, {SLUICE_STANDARD_LIBRARY}, SLUICE_WITH_CUDA}")
file(WRITE ${folder}/core_stamp.cpp "${opening}namespace sluice {\nextern const PluginStamp kCoreStamp${stamp};\n}\n")
file(WRITE ${folder}/plugin_stamp.cpp
     "${opening}extern \"C\" [[gnu::visibility(\"default\"), gnu::section(SLUICE_STAMP_SECTION)]] const sluice::PluginStamp\n"
     "    sluice_plugin_stamp${stamp};\n")
