#include "sluice/tools/bench/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <utility>

namespace sluice::bench {
namespace {

// Returns the other end. End 0 reads, and end 1 writes.
Descriptor make_pipe(Descriptor& own, size_t own_end) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  own = Descriptor(ends.at(own_end));
  return Descriptor(ends.at(1 - own_end));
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

  const Descriptor childs_input = make_pipe(input_, 1);
  const Descriptor childs_output = make_pipe(output_, 0);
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
  rusage usage{};
  wait4(std::exchange(process_, 0), &status, 0, &usage);
  for (const timeval& time : {usage.ru_utime, usage.ru_stime})
    cpu_seconds += 1e-6 * static_cast<double>((time.tv_sec * 1'000'000) + time.tv_usec);
  if (status != 0) throw std::runtime_error("the benchmark's second process failed");
  return text;
}

}  // namespace sluice::bench
