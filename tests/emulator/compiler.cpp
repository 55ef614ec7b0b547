#include "emulator/compiler.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "core/format.hpp"
#include "support/files.hpp"

namespace snapfit::emulator {
namespace {

using Words = std::vector<std::string>;

/// In nanoseconds, or -1 if there is no such file.
long modified(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec : -1;
}

bool is_up_to_date(const std::string& stem) {
  const long built = modified(stem + ".so");
  std::ifstream rule(stem + ".d");
  std::string word;
  if (built < 0 || !(rule >> word)) return false;
  while (rule >> word) {
    if (word != "\\" && (modified(word) < 0 || modified(word) > built)) return false;
  }
  return true;
}

/// Whether the command succeeded. What it says goes to the open file `log`.
bool run(Words command, int log) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
  pid_t child = 0;
  const int error = ::posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  int status = 1;
  return error == 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

Words command_for(std::string_view source, const Words& options, int architecture) {
  Words command = {SNAPFIT_CXX,
                   "-std=c++20",
                   "-O1",
                   "-g1",
                   "-march=native",
                   "-shared",
                   "-fPIC",
                   "-fvisibility=hidden",
                   "-fno-plt",
                   "-fno-strict-aliasing",
                   "-fno-math-errno",
                   "-fno-exceptions",
                   "-fsanitize=alignment",
                   "-Wl,--as-needed",
                   "-w",
                   "-fmax-errors=5",
                   formatted("-D__CUDA_ARCH__={}0", architecture)};
  for (const char* folder : {"tests/emulator/device", "src", "include", "tests"}) {
    command.push_back("-I" + test::source_path(folder));
  }
  for (const std::string& option : options) {
    if (option.starts_with("-D")) command.push_back(option);
  }
  command.insert(command.end(), {"-include", "prelude.hpp", "-include", std::string(source), "-xc++", "/dev/null"});
  return command;
}

}  // namespace

std::string build_kernels(std::string_view source, const Words& options, int architecture) {
  Words command = command_for(source, options, architecture);
  ::mkdir(SNAPFIT_KERNEL_FOLDER, 0777);
  const std::string stem = formatted("{}/{:016x}", SNAPFIT_KERNEL_FOLDER, std::hash<std::string>{}(join(command)));
  // Tests run in parallel. The lock makes the second wait for the first's result.
  const int log = ::open((stem + ".log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  bool built = ::flock(log, LOCK_EX) == 0 && is_up_to_date(stem);
  if (!built && ::ftruncate(log, 0) == 0) {
    command.insert(command.end(), {"-MMD", "-MF", stem + ".d", "-o", stem + ".new"});
    built = run(command, log) && std::rename((stem + ".new").c_str(), (stem + ".so").c_str()) == 0;
  }
  ::close(log);
  if (!built) fail<DeviceError>("cannot compile {} for the emulator:\n{}", source, test::read_file(stem + ".log"));
  return stem + ".so";
}

}  // namespace snapfit::emulator
