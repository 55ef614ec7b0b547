// Seeded random networks, for property tests.
#pragma once

#include "support/jobs.hpp"

namespace snapfit::test {

/// A small model that fits its input, over images for odd seeds and plain features for even ones.
JobSpec random_model(unsigned seed);

}  // namespace snapfit::test
