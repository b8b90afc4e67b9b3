#pragma once

#include "sluice/tools/bench/child.hpp"

namespace sluice::bench {

inline std::filesystem::path farm_program() {
  return this_program().replace_filename("sluice-farm");
}

// On this machine alone, with the launcher's files in `scratch`. Returns its standard output.
inline std::string run_farm(u64 ranks, const std::filesystem::path& scratch,
                            const std::vector<std::string>& arguments) {
  std::vector<std::string> words{"--allow-run-as-root", "--oversubscribe", "--bind-to", "none"};
  for (const auto& [name, value] : {std::pair{"pml", "ob1"},
                                    {"btl", "self,vader"},
                                    {"oob_tcp_if_include", "lo"},
                                    {"orte_tmpdir_base", scratch.c_str()}})
    words.insert(words.end(), {"--mca", name, value});
  words.insert(words.end(), {"-n", std::to_string(ranks), farm_program()});
  words.insert(words.end(), arguments.begin(), arguments.end());
  return Child(words, "mpirun").wait();
}

}  // namespace sluice::bench
