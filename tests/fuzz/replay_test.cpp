// Replays the fuzz corpus, and seeded damage to it, with any compiler.
#include <gtest/gtest.h>

#include "core/random.hpp"
#include "data/folder.hpp"
#include "fuzz/targets.hpp"
#include "support/files.hpp"

namespace snapfit::test {
namespace {

std::string damaged(std::string input, u32 seed) {
  const RandomBits bits = random_bits(seed, Purpose::data, 0, 0);
  const std::size_t at = to_below(bits.word[0], static_cast<u32>(input.size()));
  switch (seed % 4) {
    case 0: return input.erase(at);
    case 1: return input.erase(at, 1);
    case 2: return input.insert(at, input.substr(to_below(bits.word[1], static_cast<u32>(input.size())), 8));
    default: return input.replace(at, 1, 1, static_cast<char>(bits.word[1]));
  }
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const auto& target : fuzz_targets()) names.push_back(target.first);
  return names;
}

class Corpus : public testing::TestWithParam<std::string> {};

TEST_P(Corpus, IsReadOrRefusedAsItsNamesSayAndSurvivesDamage) {
  const FuzzTarget target = fuzz_targets().at(GetParam());
  const std::vector<std::string> paths = list_folder(fixture("fuzz/" + GetParam())).files;
  ASSERT_FALSE(paths.empty());
  for (const std::string& path : paths) {
    const std::string input = read_file(path);
    EXPECT_EQ(is_accepted(target, input), !base_name(path).starts_with("bad")) << path;
    for (u32 seed = 0; seed < 100; ++seed)
      EXPECT_NO_THROW(is_accepted(target, damaged(input, seed))) << path << ' ' << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Corpus, testing::ValuesIn(target_names()),
                         [](const auto& instance) { return instance.param; });

}  // namespace
}  // namespace snapfit::test
