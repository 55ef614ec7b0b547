// Fourier features and hash grids, on rows of plain features.
#pragma once

#include "engine/cpu/operations.hpp"

namespace snapfit::cpu {

/// Each is for a row of the table in other_layers.cpp.
struct FieldLayers {
  static void fourier(const Operations& engine, const Node& node, Mode mode);
  static void fourier_backward(const Operations& engine, const Node& node);
  static void fourier_tangent(const Operations& engine, const Node& node, const Operations& point);

  static void grid(const Operations& engine, const Node& node, Mode mode);
  static void grid_backward(const Operations& engine, const Node& node);
  static void grid_tangent(const Operations& engine, const Node& node, const Operations& point);

 private:
  /// Each calls `visit(place among the inputs, place among the outputs, slope)` at the rows of `point`.
  template <class Visit>
  static void for_fourier_slopes(const Operations& point, const Node& node, Visit visit);
  template <class Visit>
  static void for_grid_slopes(const Operations& point, const Node& node, Visit visit);

  /// The product of such slopes with the outputs' gradients, or with the inputs' tangents.
  template <class ForSlopes>
  static void pull(const Operations& engine, const Node& node, ForSlopes for_slopes);
  template <class ForSlopes>
  static void push(const Operations& engine, const Node& node, ForSlopes for_slopes);
};

}  // namespace snapfit::cpu
