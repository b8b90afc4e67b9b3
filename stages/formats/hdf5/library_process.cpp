#include "sluice/stages/formats/hdf5/library_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice::hdf5 {
namespace {

[[noreturn]] void refuse_to_start() {
  throw InputError("cannot start a process for the HDF5 library: " + last_system_error());
}

// `handed` become its descriptors from kSocketDescriptor on. It holds no others of ours, and prints nothing.
pid_t spawn_program(std::initializer_list<int> handed) {
  std::string program = core_folder() / "sluice-hdf5";
  std::vector<Descriptor> copies;  // with numbers that none of the new ones will replace
  for (const int descriptor : handed) {
    if (!copies.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, kFileDescriptor + 1))) refuse_to_start();
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
  for (int number = kSocketDescriptor; const Descriptor& copy : copies)
    posix_spawn_file_actions_adddup2(&actions, copy.get(), number++);
  posix_spawn_file_actions_addclosefrom_np(&actions, kFileDescriptor + 1);

  // A terminal or a batch system signals all of a job's processes, and this one must serve until the run has drained.
  sigset_t timer;
  sigemptyset(&timer);
  sigaddset(&timer, SIGPROF);
  sigset_t all_others;
  sigfillset(&all_others);
  sigdelset(&all_others, SIGPROF);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &timer);
  posix_spawnattr_setsigmask(&attributes, &all_others);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  pid_t process = 0;
  const std::array<char*, 2> words{program.data(), nullptr};
  const int error = posix_spawn(&process, program.c_str(), &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw InputError(
        fmt::format("cannot start {}, which reads HDF5: {}", program, std::generic_category().message(error)));
  return process;
}

std::string describe_end(int status) {
  if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
    return fmt::format("sluice-hdf5, which reads it, ended with status {}", WEXITSTATUS(status));
  // A host program that reaps its children leaves no status.
  if (!WIFSIGNALED(status)) return "it is damaged: the HDF5 library cannot finish reading it";
  if (WTERMSIG(status) == SIGPROF) return "it is damaged: the HDF5 library goes round in circles on it";
  if (WTERMSIG(status) == SIGKILL) return "sluice-hdf5, which reads it, was killed, perhaps for lack of memory";
  return fmt::format("it is damaged: the HDF5 library crashes on it ({})", sigdescr_np(WTERMSIG(status)));
}

}  // namespace

void LibraryProcess::Unmap::operator()(std::byte* slots) const {
  munmap(slots, kSlots * kSlotBytes);
}

LibraryProcess::LibraryProcess(const InputFile& file) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) refuse_to_start();
  socket_ = Descriptor(ends[0]);
  const Descriptor its_end(ends[1]);
  const Descriptor memory(memfd_create("sluice-hdf5", MFD_CLOEXEC));
  if (!memory || ftruncate(memory.get(), kSlots * kSlotBytes) != 0) refuse_to_start();
  void* slots = mmap(nullptr, kSlots * kSlotBytes, PROT_READ, MAP_SHARED, memory.get(), 0);
  if (slots == MAP_FAILED) refuse_to_start();
  slots_.reset(static_cast<std::byte*>(slots));
  const Descriptor contents(open(file.path_of_contents().c_str(), O_RDONLY | O_CLOEXEC));
  if (!contents) throw InputError("cannot open it: " + last_system_error());
  process_ = spawn_program({its_end.get(), memory.get(), contents.get()});
}

LibraryProcess::~LibraryProcess() {
  finish();
}

int LibraryProcess::finish() {
  int status = 0;
  shutdown(socket_.get(), SHUT_RDWR);
  if (const pid_t process = std::exchange(process_, 0)) TEMP_FAILURE_RETRY(waitpid(process, &status, 0));
  return status;
}

void LibraryProcess::request(Ask ask, nlohmann::json details) const {
  details["ask"] = ask;
  send_message(socket_.get(), details);  // if the process has gone, the wait for its answer says why
}

nlohmann::json LibraryProcess::receive() {
  std::optional<nlohmann::json> reply = receive_message(socket_.get());
  if (!reply) throw InputError(describe_end(finish()));
  return std::move(*reply);
}

nlohmann::json LibraryProcess::answer() {
  nlohmann::json reply = receive();
  if (reply.contains("refusal")) throw InputError(reply["refusal"].get<std::string>());
  return std::move(reply["answer"]);
}

}  // namespace sluice::hdf5
