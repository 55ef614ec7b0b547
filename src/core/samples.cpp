#include "core/samples.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace snapfit {
namespace {

template <Expand kKind>
void expand_run(const ExpansionView view, const InputRun run, float x, float* __restrict inputs) {
  for (int i = run.first; i < run.first + run.count; ++i) inputs[i] = view.input(kKind, run, i, x);
}

}  // namespace

void Expansion::add_run(InputRun run) {
  run.first = static_cast<int>(gains.size());
  run.count = 0;
  runs.push_back(run);
}

void Expansion::add_input(float gain, float low, float rate) {
  ++runs.back().count;
  run_of_input.push_back(static_cast<int>(runs.size()) - 1);
  lows.push_back(low);
  rates.push_back(rate);
  gains.push_back(gain);
  offsets.push_back(0);
}

ExpansionView Expansion::view() const {
  return {runs.data(), run_of_input.data(), lows.data(), rates.data(), gains.data(), offsets.data(), stored};
}

void Expansion::expand(const float* row, float* inputs) const {
  const ExpansionView all = view();
  for (const InputRun& run : runs) {
    if (run.kind == Expand::bin) {
      expand_run<Expand::bin>(all, run, row[run.source], inputs);
    } else if (run.kind == Expand::equals) {
      expand_run<Expand::equals>(all, run, row[run.source], inputs);
    } else {
      inputs[run.first] = all.input(run.kind, run, run.first, row[run.source]);
    }
  }
}

void Samples::write_inputs(std::size_t index, float* inputs) const {
  const auto* stored = static_cast<const float*>(row(index));
  if (expansion) return expansion->expand(stored, inputs);
  std::copy_n(stored, width, inputs);
}

Samples expanded(Samples samples, int threads) {
  if (!samples.expansion) return samples;
  constexpr std::size_t kBlock = 512;
  const std::shared_ptr<float[]> values = std::make_shared_for_overwrite<float[]>(samples.rows * samples.width);
  parallel_for(ceil_div(samples.rows, kBlock), threads, [&](std::size_t block) {
    for (std::size_t row = block * kBlock; row < std::min(samples.rows, (block + 1) * kBlock); ++row)
      samples.write_inputs(row, values.get() + row * samples.width);
  });
  samples.features = {values, values.get()};
  samples.expansion = nullptr;
  return samples;
}

}  // namespace snapfit
