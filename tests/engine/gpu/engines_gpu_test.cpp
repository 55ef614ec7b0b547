#include <gtest/gtest.h>

#include "engine/naive/backend.hpp"
#include "support/conformance.hpp"
#include "support/gpu.hpp"

namespace snapfit::test {
namespace {

void expect_all(const Backend& backend, const std::vector<JobSpec>& cases) {
  SNAPFIT_NEED_GPU();
  for (const JobSpec& spec : cases) expect_conformance(backend, spec, {});
}

TEST(Naive, ConformsOnDenseNetworks) { expect_all(naive_backend(), mlp_cases()); }
TEST(Naive, ConformsOnConvolutions) { expect_all(naive_backend(), cnn_cases()); }
TEST(Naive, ConformsOnDeepNetworks) { expect_all(naive_backend(), deep_cases()); }

}  // namespace
}  // namespace snapfit::test
