#include "support/jobs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace snapfit::test {
namespace {

Objective objective_for(const JobSpec& spec, int outputs) {
  Objective objective{.loss = spec.loss, .outputs = outputs, .targets = outputs};
  objective.argument = spec.loss == Loss::tweedie ? 1.3F : 0.F;
  if (spec.multilabel) {
    objective.task = Task::multilabel;
  } else if (spec.loss == Loss::cross_entropy || spec.loss == Loss::binary_cross_entropy) {
    objective.task = Task::classification;
    objective.targets = spec.soft_labels ? outputs : 1;
  } else if (spec.loss == Loss::gaussian) {
    objective.targets = outputs / 2;
  } else if (spec.loss == Loss::quantile) {
    objective.quantile_count = 3;
    objective.quantiles[0] = 0.1F;
    objective.quantiles[1] = 0.5F;
    objective.quantiles[2] = 0.8F;
    objective.targets = outputs / 3;
  }
  return objective;
}

float random_target(const Objective& objective, const RandomBits& bits) {
  if (objective.task == Task::regression && traits_of(objective.loss).link != Link::exponential) {
    return 1.5F + to_normal(bits.word[0], bits.word[1]);
  }
  const int values = objective.task == Task::multilabel ? 2 : greater(2, objective.outputs);
  return static_cast<float>(to_below(bits.word[0], static_cast<u32>(values)));
}

template <class T, class Draw>
std::shared_ptr<const T> draw_all(std::size_t count, u64 stream, Draw draw) {
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = draw(random_bits(7, Purpose::data, stream, static_cast<u32>(i)));
  return share(std::move(values));
}

std::shared_ptr<const float> random_probabilities(std::size_t rows, int classes, u64 stream) {
  std::vector<float> values(rows * classes);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = std::exp(6 * to_uniform(random_bits(7, Purpose::data, stream, static_cast<u32>(i)).word[0]));
  }
  for (auto row = values.begin(); row != values.end(); row += classes) {
    const float total = std::accumulate(row, row + classes, 0.F);
    std::for_each(row, row + classes, [&](float& value) { value /= total; });
  }
  return share(std::move(values));
}

/// A row is a number with gaps, a category and a plain value.
void store_short(Samples& samples, u64 stream) {
  auto expansion = std::make_shared<Expansion>(Expansion{.stored = 3});
  expansion->add_run({.kind = Expand::scaled, .fill = 0.3F, .softness = 0.1F});
  expansion->add_input(1.5F, 0.2F, 2);
  expansion->add_run({.kind = Expand::bin, .fill = 0.3F});
  for (const float low : {-1.F, -0.5F, 0.F, 0.5F}) expansion->add_input(0.5F, low, 4);
  expansion->add_run({.kind = Expand::gap});
  expansion->add_input();
  expansion->add_run({.kind = Expand::equals, .source = 1});
  for (const float level : {0.F, 1.F, 2.F, 4.F}) expansion->add_input(1, level);
  expansion->add_run({.source = 2});
  expansion->add_input(0.7F);
  expansion->add_run({.kind = Expand::rank, .fill = 0.3F, .first_bin = 1, .bins = 4});
  expansion->add_input();
  samples.expansion = std::move(expansion);
  std::size_t index = 0;
  samples.features = draw_all<float>(samples.rows * 3, stream, [&](const RandomBits& bits) {
    const std::size_t column = index++ % 3;
    if (column == 1) return static_cast<float>(to_below(bits.word[0], 5));
    return column == 0 && to_below(bits.word[2], 6) == 0 ? NAN : to_normal(bits.word[0], bits.word[1]);
  });
}

Samples random_samples(const JobSpec& spec, const Job& job, std::size_t rows, u64 stream) {
  using Bits = const RandomBits&;
  Samples samples{.rows = rows, .width = static_cast<std::size_t>(job.graph.input.size())};
  if (spec.stored_short) {
    store_short(samples, stream);
  } else if (spec.bytes) {
    samples.type = ElementType::u8;
    samples.features =
        draw_all<u8>(rows * samples.width, stream, [](Bits bits) { return static_cast<u8>(bits.word[0]); });
  } else {
    std::size_t index = 0;
    samples.features = draw_all<float>(rows * samples.width, stream, [&](Bits bits) {
      const auto feature = static_cast<int>(index++ % samples.width);
      for (const EmbeddedColumn& column : job.graph.embedded) {
        if (column.input == feature) return static_cast<float>(to_below(bits.word[0], column.categories));
      }
      const float value = to_normal(bits.word[0], bits.word[1]);
      // One in ten then lies outside the unit cube.
      return job.graph.layers.front().kind == LayerKind::hashgrid ? 0.5F + 0.3F * value : value;
    });
  }
  samples.targets = draw_all<float>(rows * job.objective.targets, stream + 1,
                                    [&](Bits bits) { return random_target(job.objective, bits); });
  if (spec.soft_labels) samples.targets = random_probabilities(rows, job.objective.targets, stream + 1);
  if (spec.weighted)
    samples.weights = draw_all<float>(rows, stream + 2, [](Bits bits) { return 2 * to_uniform(bits.word[0]); });
  return samples;
}

RowSubset last_rows_backwards(std::size_t total, std::size_t count) {
  std::vector<u32> rows(count);
  std::iota(rows.rbegin(), rows.rend(), static_cast<u32>(total - count));
  return std::make_shared<const std::vector<u32>>(std::move(rows));
}

}  // namespace

Job make_job(const JobSpec& spec) {
  constexpr std::size_t kValidationRows = 37;
  Job job;
  job.graph = build_graph(Network::parse(spec.model), spec.input, spec.loss);
  job.objective = objective_for(spec, job.graph.outputs());
  const u32 rows = spec.rows != 0 ? spec.rows : 2 * spec.batch + ceil_div(spec.batch, 2U);
  job.batching = {spec.batch, ceil_div(rows, spec.batch), true};
  job.augment = spec.augment;
  job.data = random_samples(spec, job, rows, 0);
  job.validation = random_samples(spec, job, kValidationRows, 10);
  for (int i = 0; i < job.objective.targets; ++i) job.target_scales.push_back(1.F / static_cast<float>(i + 1));
  const bool can_spare_a_row = rows - 1 > (job.batching.steps_per_epoch - 1) * spec.batch;
  for (int i = 0; i < spec.members; ++i) {
    Member member{.settings = spec.settings};
    member.settings.total_steps = spec.steps;
    member.settings.seed += i;
    member.settings.lr /= static_cast<float>(1 + i % 3);
    if (i % 2 == 1) {
      member.rows = last_rows_backwards(rows, can_spare_a_row ? rows - 1 : rows);
      member.validation_rows = last_rows_backwards(kValidationRows, 20);
    }
    job.members.push_back(member);
  }
  return job;
}

std::vector<int> all_members(const Job& job) {
  std::vector<int> members(job.members.size());
  std::iota(members.begin(), members.end(), 0);
  return members;
}

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (actual.size() != expected.size()) return kInfinity;
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    difference += std::pow(double{actual[i]} - expected[i], 2);
    size += std::pow(double{expected[i]}, 2);
  }
  const double error = difference == 0 ? 0 : std::sqrt(difference / size);
  return std::isnan(error) ? kInfinity : error;
}

}  // namespace snapfit::test
