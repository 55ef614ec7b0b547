#include "cli/workspace.hpp"

#include <sys/wait.h>

#include <cstdlib>

#include "core/format.hpp"

namespace snapfit::test {

Workspace::Workspace() { write_samples(*this); }

Outcome Workspace::run(std::string_view script) const {
  write(".script", script);
  const std::string command = formatted(
      "cd '{0}' && PATH='{1}':\"$PATH\" CUDA_VISIBLE_DEVICES= SNAPFIT_DATA='{0}' SNAPFIT_CACHE='{0}/.cache' "
      "SNAPFIT_MIRROR='file://{0}/.nowhere' timeout 120 bash -e .script </dev/null >.out 2>.err",
      path(), SNAPFIT_PROGRAM_DIR);
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor): the test is a script
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(".out"), read(".err")};
}

std::string Workspace::output(std::string_view script) const {
  const Outcome outcome = run(script);
  EXPECT_EQ(outcome.status, 0) << script << '\n' << outcome.err;
  return outcome.out;
}

testing::AssertionResult Workspace::refuses(std::string_view script,
                                            std::initializer_list<std::string_view> parts) const {
  const Outcome outcome = run(script);
  const std::vector<std::string> lines = lines_of(outcome.err);
  if ((outcome.status != 1 && outcome.status != 2) || !outcome.out.empty() || lines.empty() ||
      !lines.back().starts_with("snapfit: error: ")) {
    return testing::AssertionFailure() << script << " gave status " << outcome.status << ":\n"
                                       << outcome.out << outcome.err;
  }
  for (const std::string_view part : parts) {
    if (testing::AssertionResult found = holds(lines.back(), part); !found) return found;
  }
  return testing::AssertionSuccess();
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

}  // namespace snapfit::test
