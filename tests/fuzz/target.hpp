// A fuzz target gives one parser some bytes. docs/limits.md tells how they are run.
//
// It only parses: it opens no socket, loads no plug-in, and writes only to files in its own scratch folder.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/pipeline/settings/quantity.hpp"

namespace sluice::fuzz {

struct Target {
  // An InputError is a refusal. Any other exception is a fault.
  std::function<void(std::string_view input)> parse;
  // Good inputs that only Sluice's own code can write. tests/end_to_end/support/fuzz_seeds.py has the others.
  std::function<std::vector<std::string>()> make_seeds{};
};

// By name.
const std::map<std::string, Target>& targets();

// Each file of targets has one of these. It is called once the formats and stages have registered themselves.
struct TargetRegistration {
  explicit TargetRegistration(void (*add)(std::map<std::string, Target>& all));
};

// A promise that is broken is a fault.
void require(bool holds, std::string_view promise);

// An input may have several parts, with this between them.
inline constexpr std::string_view kPartMark = "\n~part~\n";
// At least so many: those that the input lacks are empty.
std::vector<std::string_view> parts_of(std::string_view input, size_t least = 1);

// Choices that an input makes, a byte each. Past its end they are 0.
class Choices {
 public:
  explicit Choices(std::string_view bytes) : bytes_(bytes) {}

  u64 below(u64 count);
  bool flag() { return below(2) == 1; }
  template <class T>
  T among(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }

 private:
  std::string_view bytes_;
};

// Removed when the program ends.
const std::filesystem::path& scratch_folder();
std::filesystem::path scratch_file(const std::string& name, std::string_view content);

// For an input that several parsers read: one refusal should not keep it from the others. Throws if all refuse it.
void try_each(std::initializer_list<std::function<void()>> parsers);

}  // namespace sluice::fuzz
