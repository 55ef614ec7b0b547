// Checking what the library throws.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

#include "snapfit/error.hpp"

namespace snapfit::test {

/// Whether `work` throws an `Exception` whose message holds every one of `parts`.
template <class Exception = Error, class Work>
testing::AssertionResult fails_with(Work work, std::initializer_list<std::string_view> parts) {
  try {
    static_cast<void>(work());
  } catch (const Exception& error) {
    for (const std::string_view part : parts) {
      if (std::string_view(error.what()).find(part) == std::string_view::npos) {
        return testing::AssertionFailure() << "'" << part << "' is not in: " << error.what();
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace snapfit::test
