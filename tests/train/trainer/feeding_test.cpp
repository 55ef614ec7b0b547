#include "feeding.hpp"

#include "engine/cpu/backend.hpp"
#include "support/conformance.hpp"

namespace snapfit::test {
namespace {

MakeEngine engines_of(const Backend& backend) {
  return [&backend](const Job& job) { return backend.make_engine(job); };
}

TEST(Feeding, OnTheCpuEngines) {
  JobSpec sharded = fed_dense();
  sharded.batch = 3001;
  JobSpec online = fed_dense();
  online.batch = 1;
  online.rows = 5;
  for (const Backend* backend : {&cpu_backend(), &reference_backend()}) {
    for (const JobSpec& spec :
         {fed_dense(), fed_table(), fed_images(), fed_signals(), fed_grid(), fed_waves(), sharded, online}) {
      for (const Freezing freezing : {Freezing::none, Freezing::from_first, Freezing::from_second})
        expect_feeding(engines_of(*backend), spec, freezing);
    }
  }
}

TEST(Feeding, WithLayersThatOnlySomeEnginesHave) {
  for (const JobSpec& spec : other_layer_cases()) {
    for (const Freezing freezing : {Freezing::from_first, Freezing::from_second})
      expect_feeding(engines_of(cpu_backend()), spec, freezing);
  }
}

}  // namespace
}  // namespace snapfit::test
