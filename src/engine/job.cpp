#include "engine/job.hpp"

#include <algorithm>
#include <numeric>

namespace snapfit {

std::vector<int> Job::all_members() const {
  std::vector<int> all(members.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

RowOrder Job::row_order(int member, i64 epoch) const {
  const Member& chosen = members[member];
  return {batching, chosen.settings.seed, epoch, rows_of(member), chosen.rows ? chosen.rows->data() : nullptr};
}

StepRows Job::rows_at(int member, i64 step) const {
  const Batch batch = batch_at(batching, rows_of(member), step);
  return {data, batch, row_order(member, batch.epoch)};
}

bool Job::has_frozen_tensors() const {
  return std::ranges::any_of(graph.tensors, [&](const ParameterTensor& tensor) { return is_frozen(tensor); });
}

int Job::first_learning_node() const {
  const auto learns = [&](const ParameterTensor& tensor) { return !is_frozen(tensor.node); };
  return std::ranges::find_if(graph.tensors, learns)->node;
}

UpdateRule Job::rule() const {
  UpdateRule shared;
  for (const Member& member : members) {
    const UpdateRule own = rule_of(member.settings);
    if (shared.kind == Rule::sgd) shared.kind = own.kind;
    shared.averages = own.averages;
    shared.thresholds |= own.thresholds;
  }
  return shared;
}

muon::Group Job::muon_group(const ParameterTensor& tensor) const {
  if (tensor.role != ParameterRole::weight) return muon::Group::vector;
  return &tensor == graph.head() ? muon::Group::head : muon::Group::matrix;
}

std::vector<const ParameterTensor*> Job::muon_matrices() const {
  std::vector<const ParameterTensor*> matrices;
  for (const ParameterTensor& tensor : graph.tensors) {
    if (uses_muon() && muon_group(tensor) == muon::Group::matrix && !is_frozen(tensor)) matrices.push_back(&tensor);
  }
  return matrices;
}

bool Job::clips() const {
  return std::ranges::any_of(members, [](const Member& member) { return member.settings.clip_norm > 0; });
}

std::vector<Slot> Job::updated_slots() const {
  const UpdateRule shared = rule();
  std::vector<Slot> updated;
  for (int slot = 0; slot <= shared.moments(); ++slot) updated.push_back(static_cast<Slot>(slot));
  if (shared.averages != 0) updated.push_back(Slot::average);
  return updated;
}

std::vector<Slot> Job::slots() const {
  std::vector<Slot> all = updated_slots();
  if (validation.rows > 0) all.push_back(Slot::best);
  return all;
}

StepRows Feed::rows_at(int member, i64 step) const {
  const u32 first = member * member_stride + static_cast<u32>(step - steps.first) * batch;
  return {samples, {step, first, batch}, {batching(), 0, step, batch, order}};
}

std::string slot_name(Slot slot) {
  switch (slot) {
    case Slot::parameters: return "parameters";
    case Slot::first_moment: return "first_moment";
    case Slot::second_moment: return "second_moment";
    case Slot::average: return "average";
    case Slot::best: return "best";
  }
  return "moment_" + std::to_string(static_cast<int>(slot));
}

}  // namespace snapfit
