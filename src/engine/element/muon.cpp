#include "engine/element/muon.hpp"

#include <numeric>
#include <utility>

namespace snapfit::element {

Muon::Muon(const Job& job, Runner& runner) : job_(job), runner_(runner) {
  // A matrix times its transpose, on its shorter side, is no larger than it.
  int most = 1;
  for (const ParameterTensor* matrix : job.muon_matrices()) most = greater(most, matrix->size);
  for (float** array : {&directions_, &spare_, &gram_, &polynomial_}) *array = runner.make<float>(most);
  sums_ = runner.make<float>(ceil_div<i64>(most, SquaredGradients::kRun));
}

void Muon::update(const Settings& settings, const UpdateWeight& all) {
  for (const ParameterTensor& tensor : job_.graph.tensors) {
    if (tensor.offset >= job_.graph.trainable) continue;
    UpdateWeight own = all;
    own.trainable = tensor.size;
    own.gradients += tensor.offset;
    if (own.frozen != nullptr) own.frozen += tensor.offset;
    for (int slot = 0; slot < own.rule.slots(); ++slot) own.slots[slot] += tensor.offset;
    const muon::Group group = job_.muon_group(tensor);
    if (group == muon::Group::matrix && !job_.is_frozen(tensor)) {
      update_matrix(tensor, own);
    } else {
      own.rates = muon::sgd_rates(settings, all.rates, group);
      runner_.run(own);
    }
  }
}

void Muon::update_matrix(const ParameterTensor& tensor, const UpdateWeight& own) {
  float* weights = own.slots[0];
  runner_.run(MuonDirection{own.rates, tensor.size, own.gradients, own.gradient_scale, own.slots[1], directions_});
  const muon::Factors factors = muon::factors_for(sum_of_squares(directions_, tensor.size),
                                                  sum_of_squares(weights, tensor.size), tensor.shape[0]);
  runner_.run(MuonScale{tensor.size, factors.direction, directions_});
  runner_.run(MuonStep{own.rates, factors, tensor.size, orthogonalize(tensor), weights,
                       own.rule.averages != 0 ? own.slots[2] : nullptr});
}

const float* Muon::orthogonalize(const ParameterTensor& tensor) {
  const i64 units = tensor.shape[0];
  const i64 inputs = tensor.fan_in();
  const i64 side = lesser(units, inputs);
  const i64 length = greater(units, inputs);
  Strided x = units <= inputs ? Strided{directions_, inputs, 1} : Strided{directions_, 1, inputs};
  Strided next{spare_, x.row_stride, x.column_stride};
  const Strided gram{gram_, side, 1};
  const Strided polynomial{polynomial_, side, 1};
  for (int round = 0; round < muon::kRounds; ++round) {
    runner_.run(MuonProduct{side, side, length, gram, 1, x, x.transposed()});
    runner_.run(MuonProduct{side, side, side, polynomial, muon::kC, gram, gram, muon::kB, gram});
    runner_.run(MuonProduct{side, length, side, next, 1, polynomial, x, muon::kA, x});
    std::swap(x, next);
  }
  return x.data;
}

float Muon::sum_of_squares(const float* values, int count) {
  const SquaredGradients squares{count, values, sums_, nullptr};
  runner_.run(squares);
  std::vector<float> sums(squares.count());
  runner_.download(sums.data(), sums_, sums.size() * sizeof(float));
  return static_cast<float>(std::accumulate(sums.begin(), sums.end(), 0.0));
}

}  // namespace snapfit::element
