#include "sluice/tools/bench/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <tuple>
#include <utility>

namespace sluice::bench {
namespace {

// The end to read, and the end to write.
std::pair<Descriptor, Descriptor> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace

std::filesystem::path this_program() {
  return std::filesystem::read_symlink("/proc/self/exe");
}

Child::Child(std::vector<std::string> arguments, const std::string& program) {
  arguments.insert(arguments.begin(), program);
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);

  Descriptor childs_input;
  Descriptor childs_output;
  std::tie(childs_input, input_) = make_pipe();
  std::tie(output_, childs_output) = make_pipe();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, childs_input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, childs_output.get(), STDOUT_FILENO);
  const int error = posix_spawnp(&process_, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + program);
}

Child::~Child() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

void Child::write_line(const std::string& line) const {
  dprintf(input_.get(), "%s\n", line.c_str());
}

std::string Child::read_line() const {
  std::string line;
  for (char next = 0; read(output_.get(), &next, 1) == 1 && next != '\n';) line += next;
  return line;
}

std::string Child::wait() {
  std::string text = output_.read_to_end();
  int status = 0;
  waitpid(std::exchange(process_, 0), &status, 0);
  if (status != 0) throw std::runtime_error("the benchmark's second process failed");
  return text;
}

}  // namespace sluice::bench
