#include "sluice/tools/bench/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <utility>

namespace sluice::bench {

std::filesystem::path this_program() {
  return std::filesystem::read_symlink("/proc/self/exe");
}

Child::Child(std::vector<std::string> arguments, const std::string& program) {
  arguments.insert(arguments.begin(), program);
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  output_ = Descriptor(ends[0]);
  const Descriptor childs_end(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, childs_end.get(), STDOUT_FILENO);
  const int error = posix_spawnp(&process_, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + program);
}

Child::~Child() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

std::string Child::wait() {
  std::string text = output_.read_to_end();
  int status = 0;
  waitpid(std::exchange(process_, 0), &status, 0);
  if (status != 0) throw std::runtime_error("the benchmark's second process failed");
  return text;
}

}  // namespace sluice::bench
