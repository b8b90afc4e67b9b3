// The Python module's calls, against SciPy and NumPy.
#include <sstream>

#include "sluice/tools/bench/workspace.hpp"

namespace sluice::bench {

void measure_python(Bench& bench) {
  constexpr const char* kScript =
#include "python_calls.inc"
      ;
  Child script(
      {"python3", "-c", kScript, this_program().replace_filename("python"), bench.options().quick ? "quick" : ""},
      "env");
  std::string name;
  std::string peer;
  for (double own = 0, theirs = 0, times = 0;
       std::istringstream(script.read_line()) >> name >> own >> peer >> theirs >> times;) {
    if (name == "wrong") throw std::runtime_error("the Python module and " + peer + " give different results");
    const auto target = at_most(theirs / times, times == 1 ? "level with " + peer : "a fifth of " + peer + "'s");
    if (bench.wants(name)) bench.add({name, own, "us", times == 0 ? std::nullopt : std::optional(target)});
  }
  if (!name.empty()) script.wait();  // one that says nothing lacks its modules, and has warned of that
}

}  // namespace sluice::bench
