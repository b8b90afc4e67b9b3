// sluice-fuzz                     lists the targets
// sluice-fuzz seeds FOLDER        writes the seeds that they make themselves, a folder for each
// sluice-fuzz replay TARGET FILE...   says of each file whether it is taken or refused
// sluice-fuzz fuzz TARGET ARGUMENT... runs libFuzzer, in a build that has it
#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <span>

#include "tests/fuzz/extreme_numbers.hpp"
#include "tests/fuzz/target.hpp"

#ifdef SLUICE_WITH_LIBFUZZER
extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*test)(const std::uint8_t* data, size_t size));
extern "C" size_t LLVMFuzzerMutate(std::uint8_t* data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(std::uint8_t* data, size_t size, size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 3 != 0) return LLVMFuzzerMutate(data, size, room);
  std::string text(reinterpret_cast<const char*>(data), size);
  sluice::fuzz::put_extreme_number(text, random);
  return text.copy(reinterpret_cast<char*>(data), room);
}
#endif

namespace sluice::fuzz {
namespace {

// Nothing if it is taken.
std::optional<std::string> refusal_of(const Target& target, std::string_view input) {
  try {
    target.parse(input);
    return std::nullopt;
  } catch (const InputError& error) {
    require(!error.mistakes().empty() && !error.mistakes()[0].cause.empty(), "a refusal names its cause");
    return error.mistakes()[0].cause;
  }
}

void write_seeds(const std::filesystem::path& folder) {
  for (const auto& [name, target] : targets()) {
    if (!target.make_seeds) continue;
    std::filesystem::create_directories(folder / name);
    for (int number = 0; const std::string& seed : target.make_seeds())
      std::ofstream(folder / name / fmt::format("made{}", number++), std::ios::binary) << seed;
  }
}

void replay(const Target& target, std::span<char*> paths) {
  for (const char* path : paths) {
    std::ifstream file(path, std::ios::binary);
    require(file.is_open(), fmt::format("{} can be read", path));
    const std::string input(std::istreambuf_iterator<char>(file), {});
    const std::optional<std::string> cause = refusal_of(target, input);
    fmt::print("\n{}: {}\n", path, cause ? "refused: " + *cause : "taken");
    std::fflush(stdout);
  }
}

// libFuzzer takes the target's name for the program's.
int fuzz([[maybe_unused]] const Target& target, [[maybe_unused]] std::span<char*> arguments) {
#ifdef SLUICE_WITH_LIBFUZZER
  static const Target& chosen = target;
  int count = static_cast<int>(arguments.size());
  char** words = arguments.data();
  return LLVMFuzzerRunDriver(&count, &words, [](const std::uint8_t* data, size_t size) {
    try {
      refusal_of(chosen, {reinterpret_cast<const char*>(data), size});
    } catch (const std::exception&) {
      std::terminate();  // which prints it
    }
    return 0;
  });
#else
  throw std::runtime_error("this build has no libFuzzer; `make fuzz` makes one");
#endif
}

int run(std::span<char*> words) {
  const std::string_view verb = words.empty() ? "" : words[0];
  if (words.empty()) {
    for (const auto& [name, target] : targets()) fmt::print("{}\n", name);
  } else if (verb == "seeds" && words.size() == 2) {
    write_seeds(words[1]);
  } else if ((verb == "replay" || verb == "fuzz") && words.size() > 1 && targets().contains(words[1])) {
    if (verb == "fuzz") return fuzz(targets().at(words[1]), words.subspan(1));
    replay(targets().at(words[1]), words.subspan(2));
  } else {
    throw std::runtime_error("expected nothing, 'seeds FOLDER', 'replay TARGET FILE...' or 'fuzz TARGET ARGUMENT...'");
  }
  return 0;
}

}  // namespace
}  // namespace sluice::fuzz

int main(int argc, char** argv) {
  setenv("HDF5_PLUGIN_PRELOAD", "::", 1);  // no file may have HDF5 load a filter's library
  try {
    return sluice::fuzz::run(std::span(argv, argc).subspan(1));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fault: %s\n", error.what());
    return 1;
  }
}
