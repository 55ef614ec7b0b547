// Each row schedule of the fused engine against the reference.
#include <algorithm>

#include "engine/fused/backend.hpp"
#include "engine/fused/engine.hpp"
#include "engine/fused/training_loop.hpp"
#include "model/initial_weights.hpp"
#include "support/conformance.hpp"
#include "support/gpu.hpp"

namespace snapfit::test {
namespace {

using namespace fused;

using Filter = bool (*)(const RowPlan&);

/// Passes the plans of other schedules too.
bool any(const RowPlan& /*plan*/) { return true; }

/// The fused backend, held to the plans that pass a filter.
class FilteredBackend final : public Backend {
 public:
  explicit FilteredBackend(Filter filter) : filter_(filter) {}

  [[nodiscard]] std::string_view name() const override { return fused_backend().name(); }
  [[nodiscard]] Device device() const override { return Device::cuda; }
  [[nodiscard]] Refusal why_not(const Job& job) const override {
    if (Refusal reason = fused_backend().why_not(job)) return reason;
    return plans(job).empty() ? Refusal("no such plan") : Refusal();
  }
  [[nodiscard]] Refusal why_not(const PredictJob& job) const override { return fused_backend().why_not(job); }
  [[nodiscard]] std::unique_ptr<Engine> make_engine(const Job& job) const override {
    return fused::make_engine(job, plans(job));
  }
  [[nodiscard]] std::unique_ptr<Predictor> make_predictor(const PredictJob& job) const override {
    return fused_backend().make_predictor(job);
  }

 private:
  [[nodiscard]] std::vector<Candidate> plans(const Job& job) const {
    std::vector<Candidate> all = training_plans(problem_of(job, gpu::limits_of(job.runtime)));
    std::erase_if(all, [&](const Candidate& candidate) {
      const auto* plan = std::get_if<RowPlan>(&candidate.plan);
      return filter_ != any && (plan == nullptr || !filter_(*plan));
    });
    return all;
  }

  Filter filter_;
};

struct Variant {
  std::string name;
  Filter filter;
  std::vector<std::string> cases;  ///< The emulator takes only the first, as it compiles slowly.
  Runtime runtime{};
  std::string limits{};
};

bool two_phase(const RowPlan& plan) { return plan.schedule == RowSchedule::two_phase; }
bool resident(const RowPlan& plan) { return plan.schedule == RowSchedule::resident; }

std::vector<JobSpec> normalized_cases() {
  const Settings slow = {.seed = 3, .lr = 0.01F, .momentum = 0.5F};
  constexpr Loss kLoss = Loss::cross_entropy;
  std::string deep = "dense(20) ";
  for (int i = 0; i < 15; ++i) deep += "residual(layernorm dense(33) tanh dense(20)) ";
  return {
      {.name = "mixed",
       .model = "layernorm tanh dense(19) batchnorm gelu dropout(0.1) residual(layernorm dense(35) silu dense(19)) "
                "residual(tanh) dense(5)",
       .input = {21},
       .batch = 45,
       .settings = slow,
       .members = 3,
       .weighted = true},
      {"layernorm_large_batch",
       "dense(40) layernorm tanh residual(dense(40) silu) dense(19) layernorm",
       {9},
       1100,
       0,
       kLoss,
       slow},
      {"batchnorm_large_batch",
       "dense(70) batchnorm tanh dense(20) batchnorm silu dense(3)",
       {9},
       1100,
       0,
       kLoss,
       slow},
      {"thirty_two_layers", deep + "dense(3)", {5}, 20, 0, kLoss, slow},
      {"many_normalized", "dense(16) batchnorm tanh dense(9) layernorm dense(2)", {5}, 20, 0, kLoss, slow, 4, 9},
      {"only_layernorm", "layernorm", {19}, 20, 0, kLoss, slow},
      {"only_embedding", "embed(20,3,40,2)", {2}, 20, 0, kLoss, {.seed = 3, .lr = 0.5F}},
      {"large_tables",
       "embed(5000,19,3,2,700,33) layernorm dense(20) tanh dense(3)",
       {6},
       300,
       0,
       kLoss,
       {.seed = 3, .lr = 0.3F}},
      {"normalized_pools",
       "batchnorm conv(20,3,pad=1) batchnorm tanh dropout(0.1) avgpool(2) conv(40,3) batchnorm silu maxpool(2) "
       "dense(9) batchnorm tanh dense(3)",
       {3, 12, 14},
       11,
       0,
       kLoss,
       slow},
      {"residual_maps",
       "residual(conv(3,3,pad=1) tanh) conv(18,3) tanh residual(conv(18,1) residual(silu)) globalavgpool "
       "residual(layernorm)",
       {3, 6, 7},
       9,
       0,
       kLoss,
       slow},
      {"rectified_norms",
       "conv(11,2) batchnorm relu maxpool(2) conv(9,2,pad=1) batchnorm relu maxpool(4,stride=1) dense(3)",
       {2, 13, 11},
       9,
       0,
       kLoss,
       slow,
       2},
      {"one_pixel_residual",
       "conv(8,5) tanh residual(conv(8,3,pad=1) batchnorm) tanh dense(3)",
       {1, 5, 5},
       33,
       0,
       kLoss,
       slow},
      {"most_outputs", "dense(40) tanh dense(2000)", {9}, 20, 0, kLoss, slow},
  };
}

std::vector<JobSpec> cases() {
  std::vector<JobSpec> all = mlp_cases();
  for (const auto& more : {cnn_cases(), deep_cases(), update_cases(), field_cases(), normalized_cases()})
    all.insert(all.end(), more.begin(), more.end());
  // These two need an order of values that only the tiled engine has.
  std::erase_if(all, [](const JobSpec& spec) { return spec.name == "layernorm_image" || spec.name == "image_output"; });
  // Even fp16 flips enough of this one's ReLUs to part the runs, so `smooth_resnet` and `rectified_norms` stand in.
  std::erase_if(all, [](const JobSpec& spec) { return spec.name == "resnet"; });
  const Settings slow = {.seed = 3, .lr = 0.01F};
  const Settings adam = {.seed = 3, .optimizer = Optimizer::adam, .lr = 0.001F};
  all.push_back(
      {.name = "wide_input", .model = "dense(120) tanh dense(10)", .input = {784}, .batch = 64, .bytes = true});
  all.push_back({"wide_input_deep", "dense(200) tanh dense(33) silu dense(3)", {700}, 5, 0, Loss::cross_entropy, slow});
  all.push_back({"largest",
                 "dense(512) tanh dense(512) tanh dense(512) tanh dense(512) tanh dense(512) tanh dense(512) tanh "
                 "dense(512) tanh dense(512)",
                 {4096},
                 9,
                 0,
                 Loss::cross_entropy,
                 slow});
  all.push_back({.name = "many_members",
                 .model = "dense(16) tanh dense(1)",
                 .input = {5},
                 .batch = 20,
                 .loss = Loss::mse,
                 .members = 700});
  all.push_back({.name = "many_deep",
                 .model = "dense(19) gelu dropout(0.1) dense(9) tanh dense(5)",
                 .input = {21},
                 .batch = 45,
                 .settings = {.seed = 3, .lr = 0.02F, .momentum = 0.9F},
                 .members = 11,
                 .weighted = true});
  all.push_back({"wide_input_adam", "dense(40) tanh dense(10)", {770}, 70, 0, Loss::cross_entropy, adam});
  all.push_back({.name = "digits",
                 .model = "conv(16,3) tanh conv(32,3) tanh maxpool(2) dense(10)",
                 .input = {1, 28, 28},
                 .batch = 7,
                 .settings = slow,
                 .bytes = true});
  all.push_back({"colour_digits", all.back().model, {3, 32, 32}, 30, 0, Loss::cross_entropy, slow, 2});
  all.push_back({"lenet",
                 "conv(6,5,pad=2) tanh avgpool(2) conv(16,5) tanh avgpool(2) dense(120) tanh dense(84) tanh dense(10)",
                 {1, 28, 28},
                 3,
                 0,
                 Loss::cross_entropy,
                 slow,
                 2});
  all.push_back({"deep_residual_maps",
                 "conv(18,3,pad=1) silu residual(conv(9,3,pad=1) tanh conv(18,3,pad=1)) tanh conv(20,3,stride=2) gelu "
                 "avgpool(2) dense(3)",
                 {2, 9, 11},
                 5,
                 0,
                 Loss::cross_entropy,
                 slow});
  all.push_back({"colour",
                 "conv(32,3,pad=1) tanh avgpool(2) conv(64,3,pad=1) tanh avgpool(2) dense(20) tanh dense(10)",
                 {3, 32, 32},
                 3,
                 0,
                 Loss::cross_entropy,
                 slow});
  all.push_back({"many_channels",
                 "conv(20,3,pad=3) silu conv(40,5,stride=2) relu dropout(0.2) dense(3)",
                 {17, 6, 5},
                 140,
                 0,
                 Loss::cross_entropy,
                 slow});
  all.push_back({.name = "tiny_deep",
                 .model = "dense(17) relu dense(5) gelu dropout(0.2) dense(3)",
                 .input = {9},
                 .batch = 1100,
                 .members = 2,
                 .weighted = true});
  all.push_back({"rectified_pools",
                 "conv(11,2) relu maxpool(2,stride=3) conv(9,2,pad=1) relu maxpool(2) dense(3)",
                 {2, 13, 11},
                 9,
                 0,
                 Loss::cross_entropy,
                 slow});
  all.push_back({"only_pooling", "maxpool(2) tanh dense(3)", {2, 5, 7}, 9});
  return all;
}

std::vector<std::string> all_case_names() {
  std::vector<std::string> names = {"pixels"};
  for (const JobSpec& spec : cases()) {
    // bf16 flips so many of these cases' pooling winners and Adam signs that they are compared in fp16 instead.
    const bool sensitive = spec.name == "strides" || spec.name == "overlapping_pools" ||
                           spec.name.starts_with("rectified") || spec.name == "normalized_pools";
    if (spec.name != names[0] && !sensitive) names.push_back(spec.name);
  }
  return names;
}

std::vector<Variant> row_variants() {
  const std::string small_card = kAsAnRtx3060;
  return {
      {"Chosen", any, all_case_names()},
      {"SmallCard",
       any,
       {"wide_input", "largest", "online", "full_batch", "large_batch_wide", "eight_layers"},
       {},
       small_card},
      {"TwoPhase",
       two_phase,
       {"members", "linear", "online", "one_wide", "wide_output", "full_batch", "eight_layers", "gaussian"}},
      {"Staged",
       [](const RowPlan& plan) {
         return two_phase(plan) && plan.cached_bytes < plan.published_bytes && plan.two_phase.sharers == 1 &&
                plan.two_phase.sums_in_blocks == 0;
       },
       {"mixed", "layernorm_large_batch", "batchnorm_large_batch", "residual_dense", "clipped_members",
        "averaged_members"}},
      {"Cached",
       [](const RowPlan& plan) { return two_phase(plan) && plan.cached_bytes == plan.published_bytes; },
       {"averaged_clipped_table", "mixed", "eight_layers", "residual_input", "layernorm_dense"}},
      {"SumsInBlocks",
       [](const RowPlan& plan) { return plan.two_phase.sums_in_blocks != 0 && plan.slices.each > 1; },
       {"layernorm_large_batch", "large_batch_wide", "full_batch", "clipped_adam", "tiny_deep"},
       {},
       "multiprocessors=4"},
      {"SumsInBlocksOnce",
       [](const RowPlan& plan) { return plan.two_phase.sums_in_blocks != 0 && plan.slices.each == 1; },
       {"batchnorm_large_batch", "mixed", "large_batch"}},
      {"Signals", any, {"signal_dilated", "signal_residual", "signal_pools"}, {.precision = Precision::fp16}},
      {"Grids", any, {"grid_line", "grid_plane", "grid_volume", "grid_large_batch"}, {.precision = Precision::fp16}},
      {"GridsOnASmallCard", any, {"grid_volume", "grid_alone", "grid_large_batch"}, {}, small_card},
      {"FourierResident", resident, {"fourier_plane", "fourier_wide"}},
      {"FourierInTwoPhases", two_phase, {"fourier_wide", "fourier_plane"}},
      {"Tables", any, {"embedding", "large_tables", "only_embedding"}, {}, "multiprocessors=3"},
      {"NormsInOneBlock",
       [](const RowPlan& plan) { return resident(plan) && plan.team == 1; },
       {"mixed", "layernorm_large_batch", "batchnorm_single_row", "residual_input", "only_layernorm", "clipped_members",
        "averaged_online"}},
      {"NormsInReplicas",
       [](const RowPlan& plan) { return resident(plan) && plan.slices.blocks > 1; },
       {"mixed", "layernorm_large_batch", "batchnorm_large_batch", "clipped_adam"}},
      {"NormsInFewWarps",
       [](const RowPlan& plan) { return plan.warps < 8; },
       {"many_normalized"},
       {},
       "multiprocessors=2"},
      {"ImagesNormalized", any, {"normalized_pools", "rectified_norms"}, {.precision = Precision::fp16}},
      {"ImagesResidual", any, {"residual_maps", "smooth_resnet"}},
      {"TwoPhaseParked",
       [](const RowPlan& plan) { return two_phase(plan) && plan.team == 2 && plan.warps == 8 && plan.slices.each > 1; },
       {"wide_hidden", "large_batch_wide"},
       {},
       "multiprocessors=4"},
      {"TwoPhaseOneStage",
       [](const RowPlan& plan) { return two_phase(plan) && plan.slices.stages == 1; },
       {"wide_input"},
       {},
       "shared=36000"},
      {"OneBlock",
       [](const RowPlan& plan) { return resident(plan) && plan.team == 1; },
       {"dropout", "online_momentum", "large_batch", "members", "stacked_activations"}},
      {"Replicas",
       [](const RowPlan& plan) { return resident(plan) && plan.slices.blocks > 1 && plan.resident.warps_apart == 0; },
       {"large_batch", "full_batch", "members"}},
      {"TwoReplicas",
       [](const RowPlan& plan) { return resident(plan) && plan.slices.blocks == 2; },
       {"large_batch", "members"}},
      {"WarpsApart", [](const RowPlan& plan) { return plan.resident.warps_apart != 0; }, {"tiny_deep", "full_batch"}},
      {"SharedMoments", [](const RowPlan& plan) { return plan.resident.shared_moments > 0; }, {"wide_input_adam"}},
      {"OneWarp",
       [](const RowPlan& plan) { return plan.warps == 1; },
       {"many_members", "many_deep"},
       {},
       "multiprocessors=4"},
      {"FewWarps",
       [](const RowPlan& plan) { return plan.warps == 2 || plan.warps == 4; },
       {"many_deep", "members"},
       {},
       "multiprocessors=2"},
      {"Cluster",
       [](const RowPlan& plan) {
         return plan.resident.cluster > 1 && plan.resident.sums_directly == 0 && plan.slices.stages == 2;
       },
       {"wide_input"}},
      {"ClusterSlices",
       [](const RowPlan& plan) { return plan.resident.cluster > 2 && plan.slices.each > 1; },
       {"members", "wide_hidden", "large_batch", "dropout"}},
      {"ClusterSharers",
       [](const RowPlan& plan) { return plan.two_phase.sharers == 4; },
       {"wide_input_deep", "dropout", "eight_layers", "one_wide", "members", "wide_hidden", "largest"}},
      {"ClusterManySharers",
       [](const RowPlan& plan) { return plan.two_phase.sharers == 8 && plan.slices.rows > 8; },
       {"wide_hidden", "eight_layers"}},
      {"ClusterDirect",
       [](const RowPlan& plan) { return plan.resident.sums_directly != 0; },
       {"online", "wide_input_deep"}},
  };
}

std::vector<Variant> variants() {
  const std::string small_card = kAsAnRtx3060;
  std::vector<Variant> all = {
      {"Images", any, {"odd_channels"}},
      {"ImagesHalf", any, {"strides", "overlapping_pools", "classic", "digits"}, {.precision = Precision::fp16}},
      {"ImagesRouted", any, {"rectified_pools"}, {.precision = Precision::fp16}},
      {"ImagesSmallCard",
       any,
       {"global_pool", "ties", "many_channels"},
       {.streaming = Streaming::overlapped},
       small_card},
      {"ImagesInASmallCard", any, {"lenet", "digits", "colour_digits"}, {.precision = Precision::fp16}, small_card},
      {"ImagesParked",
       [](const RowPlan& plan) { return plan.images.maps[1].parked_at >= 0 && plan.slices.each > 1; },
       {"deep_residual_maps"},
       {},
       "shared=36000,multiprocessors=2"},
      {"ImagesNormalizedParked",
       [](const RowPlan& plan) { return plan.images.maps[1].parked_at >= 0; },
       {"normalized_pools"},
       {.precision = Precision::fp16},
       "shared=36000"},
      {"Turing",
       any,
       {"lenet", "wide_input", "online", "full_batch", "eight_layers", "large_batch_wide", "mixed", "augmented",
        "averaged_clipped_table", "many_members", "tiny_deep", "strides", "normalized_pools", "residual_maps"},
       {},
       kAsAT4},
      {"Half",
       any,
       {"augmented", "wide_input", "full_batch", "eight_layers", "large_batch_wide", "mixed", "averaged_clipped_table"},
       {.precision = Precision::fp16}},
      {"Streamed",
       any,
       {"members", "pixels", "dropout", "full_batch", "embedding", "thresholded_table"},
       {.streaming = Streaming::overlapped}},
  };
  std::ranges::move(row_variants(), std::back_inserter(all));
  return all;
}

struct Trial {
  Variant variant;
  JobSpec spec;
  bool emulated;
};

std::vector<Trial> trials() {
  const std::vector<JobSpec> specs = cases();
  std::vector<Trial> all;
  for (const Variant& variant : variants()) {
    for (const std::string& name : variant.cases) {
      const auto spec = std::ranges::find(specs, name, &JobSpec::name);
      if (spec == specs.end()) throw std::logic_error("no case is called " + name);
      all.push_back({variant, *spec, name == variant.cases[0]});
    }
  }
  return all;
}

class Fused : public testing::TestWithParam<Trial> {};

TEST_P(Fused, Conforms) {
  SNAPFIT_NEED_GPU();
  const auto& [variant, spec, emulated] = GetParam();
  if (gpu_is_emulated() && !emulated && std::getenv("SNAPFIT_EMULATE_ALL") == nullptr)
    GTEST_SKIP() << "only on a real GPU";
  if (variant.name.starts_with("Cluster") && gpu::limits_of({}).cluster_size == 1)
    GTEST_SKIP() << "the card has no clusters";
  const ScopedVariable limits("SNAPFIT_GPU_LIMITS", variant.limits);
  expect_conformance(FilteredBackend(variant.filter), spec, variant.runtime);
}

TEST(FusedEngine, MembersThatTakeTurnsEndAsTheyWouldAlone) {
  SNAPFIT_NEED_GPU();
  // No card holds 11 such blocks on two multiprocessors, and so many steps are worth cutting into stretches.
  const ScopedVariable limits("SNAPFIT_GPU_LIMITS", "multiprocessors=2");
  const FilteredBackend backend(
      [](const RowPlan& plan) { return two_phase(plan) && plan.team == 1 && plan.warps == 16; });
  constexpr StepRange kSteps{2, 301};
  for (const Streaming streaming : {Streaming::automatic, Streaming::overlapped}) {
    Job job = make_job({.model = "dense(5) tanh dropout(0.1) dense(2)", .input = {3}, .rows = 150, .members = 11});
    job.runtime.streaming = streaming;
    const auto together = backend.make_engine(job);
    const auto alone = backend.make_engine(job);
    const EpochLosses losses = together->advance(all_members(job), kSteps);
    for (const int member : {0, 1, 10}) {
      const EpochLosses own = alone->advance({&member, 1}, kSteps);
      EXPECT_TRUE(together->get(member, Slot::parameters) == alone->get(member, Slot::parameters)) << member;
      for (i64 epoch = 0; epoch < own.epochs(); ++epoch)
        EXPECT_NEAR(losses.at(member, epoch), own.at(0, epoch), 1e-4 * own.at(0, epoch));
    }
  }
}

TEST(FusedEngine, ScratchGrowsToKeepTheLaunchesOfTinyMembersLong) {
  SNAPFIT_NEED_GPU();
  const ScopedVariable limits("SNAPFIT_GPU_LIMITS", "multiprocessors=4");
  const std::vector<JobSpec> specs = cases();
  Job job = make_job(*std::ranges::find(specs, "many_members", &JobSpec::name));
  for (const Streaming streaming : {Streaming::automatic, Streaming::overlapped}) {
    job.runtime.streaming = streaming;
    const Gpu gpu(job.runtime, 1 << 10);
    const Problem problem = problem_of(job, gpu.context().limits());
    EXPECT_GE(TrainingLoop(gpu, job, problem, training_plans(problem)).most_steps_in_launch(), 100);
  }
}

TEST(FusedEngine, SaysWhenABatchIsTooLargeToNormalise) {
  SNAPFIT_NEED_GPU();
  const ScopedVariable limits("SNAPFIT_GPU_LIMITS", "multiprocessors=4");
  const Job job = make_job({.model = "conv(4,3) batchnorm relu dense(2)", .input = {1, 5, 5}, .batch = 5});
  EXPECT_EQ(fused_backend().why_not(job),
            "batchnorm needs a whole batch on the chip at once, and one of 5 does not fit");
}

TEST(FusedPredictor, TakesRowsInPiecesWhenMemoryIsShort) {
  SNAPFIT_NEED_GPU();
  const Job job =
      make_job({.model = "dense(100) relu dense(10) softmax", .input = {9, 13}, .rows = 1000, .bytes = true});
  std::vector<float> weights(job.graph.parameters);
  draw_initial_weights(job.graph, Init::torch, 1, weights);
  PredictJob predict{job.graph, {weights, weights}, job.data.rows, {.precision = Precision::bf16}};
  std::vector<float> whole(2 * job.data.rows * job.graph.outputs());
  fused_backend().make_predictor(predict)->forward(job.data, whole);
  predict.runtime.gpu_memory = 1 << 20;
  std::vector<float> pieces(whole.size(), 1);
  fused_backend().make_predictor(predict)->forward(job.data, pieces);
  EXPECT_TRUE(pieces == whole);
}

TEST(FusedPredictor, KeepsLogitsInGlobalMemoryWhenTheyAreMany) {
  SNAPFIT_NEED_GPU();
  const Job job = make_job({.model = "dense(20) tanh dense(1500)", .input = {9}, .rows = 50});
  std::vector<float> weights(job.graph.parameters);
  draw_initial_weights(job.graph, Init::torch, 1, weights);
  const PredictJob predict{job.graph, {weights, weights}, job.data.rows};
  std::vector<float> roomy(2 * job.data.rows * job.graph.outputs());
  fused_backend().make_predictor(predict)->forward(job.data, roomy);
  const ScopedVariable limits("SNAPFIT_GPU_LIMITS", "shared=30000,multiprocessors=2");
  ASSERT_LT(forward_plan(problem_of(predict, gpu::limits_of({}))).value().shared.logits_at, 0);
  std::vector<float> spilled(roomy.size(), 1);
  fused_backend().make_predictor(predict)->forward(job.data, spilled);
  EXPECT_LT(relative_error(spilled, roomy), 1e-5);
}

INSTANTIATE_TEST_SUITE_P(Layouts, Fused, testing::ValuesIn(trials()), [](const auto& instance) {
  return instance.param.variant.name + "_" + instance.param.spec.name;
});

}  // namespace
}  // namespace snapfit::test
