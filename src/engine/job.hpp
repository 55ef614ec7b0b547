// Everything an engine is told about a piece of work.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/batching.hpp"
#include "core/loss.hpp"
#include "core/muon.hpp"
#include "core/optimizer.hpp"
#include "core/samples.hpp"
#include "model/graph.hpp"
#include "snapfit/runtime.hpp"

namespace snapfit {

/// Row numbers, shared between the members that use the same ones. Null means every row.
using RowSubset = std::shared_ptr<const std::vector<u32>>;

inline u32 count_rows(const RowSubset& subset, const Samples& samples) {
  return static_cast<u32>(subset ? subset->size() : samples.rows);
}

/// The parts of a member's state. Each is `graph.parameters` floats in the graph's layout; with the
/// step number, `Job::slots` are all that a run needs to go on. A rule's further moments follow the second.
enum class Slot { parameters, first_moment, second_moment, average = 1 + kMaxMoments, best };
inline constexpr std::size_t kSlotCount = static_cast<std::size_t>(Slot::best) + 1;

/// Checkpoints store these names.
std::string slot_name(Slot slot);

/// How one member sees the rows: each input times its gain, plus its offset. The rows must have an `expansion`.
struct InputView {
  std::vector<float> gains;
  std::vector<float> offsets;
};

struct Member {
  Settings settings;
  RowSubset rows;             ///< Of `Job::data`. Every step of an epoch must find at least one.
  RowSubset validation_rows;  ///< Of `Job::validation`.
  /// Null for the rows as they are. A backend never sees another: `make_engine_by_view` deals with it.
  std::shared_ptr<const InputView> view{};
};

/// The rows of one step of one member. Row i of the batch is `order(batch.first + i)` of `samples`.
struct StepRows {
  const Samples& samples;
  Batch batch;
  RowOrder order;
};

/// A group of models of one shape that train in step. One model is a group of one.
struct Job {
  Graph graph;
  Objective objective;
  Batching batching;
  Augment augment;  ///< Flips cannot alternate if it `is_fed`.
  Init init = Init::he;
  Samples data;
  Samples validation;                ///< No rows if nothing is validated. It may share its values with `data`.
  std::vector<float> target_scales;  ///< For `score_row`: one for each of `objective.targets`.
  std::vector<Member> members;
  Runtime runtime;
  /// Its rows come with each call, as a `Feed`. `data` has only their width and type, and the most rows in a step.
  bool is_fed = false;
  /// For each node, whether its parameters stay as they are. Empty if none do. Running statistics are not held.
  std::vector<bool> frozen{};

  [[nodiscard]] std::vector<int> all_members() const;
  [[nodiscard]] u32 rows_of(int member) const { return count_rows(members[member].rows, data); }
  [[nodiscard]] u32 validation_rows_of(int member) const {
    return count_rows(members[member].validation_rows, validation);
  }
  [[nodiscard]] RowOrder row_order(int member, i64 epoch) const;
  [[nodiscard]] StepRows rows_at(int member, i64 step) const;

  [[nodiscard]] bool is_frozen(int node) const { return !frozen.empty() && frozen[node]; }
  /// By its node, or because its layer fixes it.
  [[nodiscard]] bool is_frozen(const ParameterTensor& tensor) const {
    return tensor.is_fixed || is_frozen(tensor.node);
  }
  [[nodiscard]] bool has_frozen_tensors() const;
  /// No gradient is needed before this node.
  [[nodiscard]] int first_learning_node() const;

  /// One rule serves all members, because they have the same `sharing_key`.
  [[nodiscard]] UpdateRule rule() const;
  [[nodiscard]] int moments() const { return rule().moments(); }
  [[nodiscard]] bool uses_muon() const {
    return !members.empty() && members.front().settings.optimizer == Optimizer::muon;
  }
  [[nodiscard]] muon::Group muon_group(const ParameterTensor& tensor) const;
  /// Those that Muon orthogonalises the steps of. None for another optimizer.
  [[nodiscard]] std::vector<const ParameterTensor*> muon_matrices() const;
  /// Whether an update must wait for the norm of the whole gradient.
  [[nodiscard]] bool clips() const;
  /// In the order that `update_weight` takes them.
  [[nodiscard]] std::vector<Slot> updated_slots() const;
  /// Those, and `best` if there are validation rows.
  [[nodiscard]] std::vector<Slot> slots() const;
  /// The weights that are validated and saved, once a step has been taken.
  [[nodiscard]] Slot result_slot() const { return rule().averages != 0 ? Slot::average : Slot::parameters; }
};

/// Trained weights to run forward.
struct PredictJob {
  Graph graph;
  std::vector<std::span<const float>> members;  ///< Borrowed only while the predictor is made.
  std::size_t expected_rows = 1;                ///< A hint for choosing an engine; any number works.
  Runtime runtime;                              ///< Its precision is never automatic.
};

struct StepRange {
  i64 first = 0;
  i64 count = 0;

  [[nodiscard]] i64 end() const { return first + count; }
};

/// Rows for some steps of every member of a job that `is_fed`. They are borrowed for one call.
struct Feed {
  Samples samples;
  StepRange steps;
  u32 batch = 0;  ///< The rows in each step. One batch follows another.
  /// From one member's first row to the next member's. With 0, all members take the same rows.
  u32 member_stride = 0;
  const u32* order = nullptr;  ///< If set, those are places in this list of rows.
  /// The rows are floats in the GPU's memory, and have no `order`. Only for a backend that `takes_device_rows`.
  bool on_device = false;

  /// Each step is an epoch of its own.
  [[nodiscard]] Batching batching() const { return {batch, 1, false}; }
  [[nodiscard]] StepRows rows_at(int member, i64 step) const;
};

}  // namespace snapfit
