// Runs the examples of the README and the docs.
//
// A page's ```sh blocks run in order in one Workspace. A block is left out if the line above it is
// `<!-- not run: REASON -->`.
#include <algorithm>
#include <filesystem>

#include "cli/workspace.hpp"

namespace snapfit::test {
namespace {

std::vector<std::string> shell_blocks(std::string_view page) {
  std::vector<std::string> blocks;
  bool inside = false;
  bool excused = false;
  for (const std::string& line : lines_of(page)) {
    const std::string text = line.substr(std::min(line.find_first_not_of(' '), line.size()));
    if (text.starts_with("```")) {
      inside = (text == "```sh" || text == "```bash" || text == "```shell") && !excused;
      if (inside) blocks.emplace_back();
    } else if (inside) {
      blocks.back() += line + "\n";
    }
    if (!text.empty()) excused = text.starts_with("<!-- not run: ");
  }
  return blocks;
}

std::vector<std::string> pages_with_examples() {
  std::vector<std::string> pages = {"README.md"};
  for (const auto& entry : std::filesystem::directory_iterator(source_path("docs"))) {
    if (entry.path().extension() == ".md") pages.push_back("docs/" + entry.path().filename().string());
  }
  std::erase_if(pages, [](const std::string& page) {
    return !std::filesystem::exists(source_path(page)) || shell_blocks(read_file(source_path(page))).empty();
  });
  return pages;
}

TEST(ShellBlocks, AreFoundUnlessExcused) {
  EXPECT_EQ(shell_blocks("```sh\na\n```\n<!-- not run: slow -->\n```sh\nb\n```\n```text\nc\n```\n```sh\nd\ne\n```\n"),
            std::vector<std::string>({"a\n", "d\ne\n"}));
}

class Page : public testing::TestWithParam<std::string>, public Workspace {};

TEST_P(Page, ExamplesRun) {
  for (const std::string& block : shell_blocks(read_file(source_path(GetParam())))) {
    const Outcome outcome = run(block);
    ASSERT_EQ(outcome.status, 0) << block << outcome.err;
  }
}

INSTANTIATE_TEST_SUITE_P(Docs, Page, testing::ValuesIn(pages_with_examples()), [](const auto& page) {
  std::string name = std::filesystem::path(page.param).stem();
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace snapfit::test
