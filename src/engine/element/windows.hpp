// Which pixels a sliding window joins.
#pragma once

#include "engine/element/node_view.hpp"

namespace snapfit::element {

/// Calls `visit(tap, y, x)` for each input pixel under the window of the output at `place`.
template <class Visit>
SNAPFIT_SHARED void for_inputs_under(const Node& node, const Place& place, Visit visit) {
  const Window& window = node.window;
  for (int dy = 0; dy < window.height; ++dy) {
    const int y = place.y * window.stride - window.y_pad + dy;
    for (int dx = 0; dx < window.width; ++dx) {
      const int x = place.x * window.stride - window.x_pad + dx * window.dilation;
      if (y >= 0 && y < node.input.height && x >= 0 && x < node.input.width) visit(dy * window.width + dx, y, x);
    }
  }
}

/// Calls `visit(tap, y, x)` for each output pixel whose window covers the input at `place`.
template <class Visit>
SNAPFIT_SHARED void for_outputs_over(const Node& node, const Place& place, Visit visit) {
  const Window& window = node.window;
  const int padded_y = place.y + window.y_pad;
  const int padded_x = place.x + window.x_pad;
  for (int y = lesser(padded_y / window.stride, node.output.height - 1); y >= 0; --y) {
    const int dy = padded_y - y * window.stride;
    if (dy >= window.height) break;
    for (int x = lesser(padded_x / window.stride, node.output.width - 1); x >= 0; --x) {
      const int dx = padded_x - x * window.stride;
      if (dx >= window.span()) break;
      if (dx % window.dilation == 0) visit(dy * window.width + dx / window.dilation, y, x);
    }
  }
}

}  // namespace snapfit::element
