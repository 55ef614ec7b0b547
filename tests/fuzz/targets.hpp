// One function for each parser, shared by the fuzzer and by the test that replays its corpus.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace snapfit::test {

/// Throws snapfit::Error to refuse its input. Anything else that it throws is a fault.
using FuzzTarget = void (*)(std::string_view input);

/// By the name of their folder in tests/fixtures/fuzz.
const std::map<std::string, FuzzTarget>& fuzz_targets();

/// Runs the target, and returns whether it took the input.
bool is_accepted(FuzzTarget target, std::string_view input);

}  // namespace snapfit::test
