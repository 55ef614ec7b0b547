// libFuzzer's entry point. $SNAPFIT_FUZZ_TARGET chooses the parser; scripts/fuzz runs them all.
#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const name = std::getenv("SNAPFIT_FUZZ_TARGET");
  static const auto target = snapfit::test::fuzz_targets().at(name != nullptr ? name : "csv");
  snapfit::test::is_accepted(target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
