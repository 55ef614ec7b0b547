// A graph as the fused schedules see it: a list of operations, with what is scalar folded into the one before.
#pragma once

#include <vector>

#include "engine/engine.hpp"
#include "engine/fused/fused_arguments.hpp"
#include "engine/fused/op_plan.hpp"

namespace snapfit::fused {

struct Program {
  Extent input;
  Chain input_chain;  ///< Applied as rows are packed, so tensor 0 is its result.
  std::vector<Op> ops;
  std::vector<DropoutLayer> dropout;  ///< In the order of their masks.
  std::vector<EmbeddedColumn> embedded;
  GridShape grid{};  ///< Of a first operation that is one.
  Refusal refusal;

  /// The widest scope of its operations. A schedule declines one that it cannot give.
  [[nodiscard]] Scope scope() const;
  [[nodiscard]] bool has(Operation kind) const;
  [[nodiscard]] bool needs_maps() const;

  [[nodiscard]] int categories() const { return static_cast<int>(embedded.size()); }
  /// The last so many inputs stay in fp32: categories' numbers, or all of a point.
  [[nodiscard]] int exact_inputs() const { return has(Operation::other) ? input.size() : categories(); }
  /// Of a packed row.
  [[nodiscard]] int row_words() const { return packed_words(input.size(), exact_inputs()); }
  [[nodiscard]] int row_bytes() const { return packed_row_bytes(row_words()); }
  [[nodiscard]] Packing packing(const void* features, ElementType type, Precision precision, char* packed) const {
    return {features, type, input, precision, input_chain, exact_inputs(), packed};
  }
};

Program lower(const Graph& graph);

}  // namespace snapfit::fused
