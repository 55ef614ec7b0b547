// The chain rule as C, in forward mode: one input's tangent goes through the encoding, the nodes and the decoding.
#include <algorithm>

#include "core/format.hpp"
#include "model/fields.hpp"
#include "model/layer_definition.hpp"
#include "store/export/c_parts.hpp"

namespace snapfit::c99 {
namespace {

constexpr std::string_view kMaxpool = R"(
static void push_maxpool(const float *x, const float *dx, float *dy, long channels, long height, long width, long rows,
                         long columns, long stride) {
  for (long c = 0; c < channels; ++c) {
    for (long top = c * height; top + rows <= (c + 1) * height; top += stride) {
      for (long left = 0; left + columns <= width; left += stride) {
        long most = top * width + left;
        for (long i = top; i < top + rows; ++i) {
          for (long j = left; j < left + columns; ++j) {
            if (x[i * width + j] > x[most]) most = i * width + j;
          }
        }
        *dy++ = dx[most];
      }
    }
  }
}
)";

constexpr std::string_view kLayernorm = R"(
static void push_layernorm(const float *x, const float *dx, float *dy, const float *w, long count, float epsilon) {
  float mean = 0, shift = 0, variance = 0, stretch = 0;
  for (long i = 0; i < count; ++i) mean += x[i], shift += dx[i];
  mean /= (float)count;
  shift /= (float)count;
  for (long i = 0; i < count; ++i) variance += (x[i] - mean) * (x[i] - mean), stretch += (x[i] - mean) * dx[i];
  const float gain = 1 / sqrtf(variance / (float)count + epsilon);
  stretch *= gain * gain / (float)count;
  for (long i = 0; i < count; ++i) dy[i] = (dx[i] - shift - (x[i] - mean) * stretch) * gain * w[i];
}
)";

constexpr std::string_view kFourier = R"(
static void push_fourier(const float *x, const float *dx, float *dy, const float *frequencies, long inputs, long count) {
  for (long wave = 0; wave < count; ++wave, frequencies += inputs) {
    float turns = 0, speed = 0;
    for (long i = 0; i < inputs; ++i) turns += frequencies[i] * x[i], speed += frequencies[i] * dx[i];
    const float angle = 6.2831853f * (turns - rintf(turns));
    dy[wave] = 6.2831853f * speed * cosf(angle);
    dy[count + wave] = -6.2831853f * speed * sinf(angle);
  }
}
)";

constexpr std::string_view kGridLevel = R"(
static void push_grid_level(const float *x, const float *dx, float *dy, const float *table, int inputs, int features,
                            long cells, unsigned long hash_mask, int hashed) {{
  static const unsigned long factors[] = {{{}ul, {}ul, {}ul, {}ul}};
  for (int f = 0; f < features; ++f) dy[f] = 0;
  for (int corner = 0; corner < 1 << inputs; ++corner) {{
    unsigned long entry = 0, stride = 1;
    float weight = 1, slope = 0;
    for (int i = 0; i < inputs; ++i, stride *= (unsigned long)cells + 1) {{
      const int is_far = corner >> i & 1;
      const float position = (x[i] > 0 ? x[i] < 1 ? x[i] : 1 : 0) * (float)cells;
      const float speed = x[i] >= 0 && x[i] <= 1 ? dx[i] * (float)cells : 0;
      const long cell = (long)position < cells ? (long)position : cells - 1;
      const unsigned long place = (unsigned long)(cell + is_far);
      const float share = is_far ? position - (float)cell : 1 - (position - (float)cell);
      slope = slope * share + weight * (is_far ? speed : -speed);
      weight *= share;
      entry = hashed ? (entry ^ place * factors[i]) & hash_mask : entry + place * stride;
    }}
    for (int f = 0; f < features; ++f) dy[f] += slope * table[(long)entry * features + f];
  }}
}}
)";

/// As `InputSlopes` has them.
constexpr std::string_view kFeatureSlopes = R"(
static const long first_inputs[] = {};

static double input_slopes(const double *input, long column, float *out) {{
  const struct feature *f = &features[column];
  const double x = input[column];
  if (f->kind == ONE_HOT || f->kind == EMBEDDED || is_gap(f, x)) return (double)NAN;
  const double *cut = cuts + f->first;
  const double z = (x - f->center) / f->scale;
  const double stretch = f->soft_clip > 0 ? 1 + z * z / (f->soft_clip * f->soft_clip) : 1;
  out += first_inputs[column];
  *out++ = (float)(within(z, LARGEST_INPUT) == z ? f->gain / (stretch * sqrt(stretch)) : 0);
  for (long i = 1; i < f->count; ++i) {{
    const int is_inside = x >= cut[i - 1] && (i + 1 < f->count ? x < cut[i] : x <= cut[i]) && cut[i - 1] < cut[i];
    *out++ = (float)(is_inside ? f->bin_gain * (f->scale / (cut[i] / 2 - cut[i - 1] / 2)) : 0);
  }}
  for (int i = 0; i < f->periods; ++i) {{
    const double period = cut[f->count + i];
    const double angle = 6.283185307179586 * (fmod(x, period) / period), speed = 6.283185307179586 * (f->scale / period);
    *out++ = (float)(speed * cos(angle));
    *out++ = (float)(-speed * sin(angle));
  }}
  return 1 / f->scale;
}}
)";

constexpr std::string_view kPixelSlopes = R"(
static double input_slopes(const float *input, long column, float *out) {{
  (void)input;
  out[column] = 1;
  return {};
}}
)";

// The bodies of `add_slopes`, for {0} outputs and a Jacobian of {1} columns.
constexpr std::string_view kValues = R"(  for (long i = 0; i < {0}; ++i) {{
    const struct scaling *s = &scalings[i];
    sums[i * {1}] += factor * s->scale * (s->is_logarithm ? s->rate * exp(s->rate * z[i]) : 1) * dz[i];
  }}
)";

constexpr std::string_view kSoftmax = R"(  double top = z[0], total = 0, mean = 0;
  for (long i = 1; i < {0}; ++i) top = fmax(top, z[i]);
  for (long i = 0; i < {0}; ++i) total += exp(z[i] - top), mean += exp(z[i] - top) * dz[i];
  for (long i = 0; i < {0}; ++i) sums[i * {1}] += factor * exp(z[i] - top) / total * (dz[i] - mean / total);
)";

constexpr std::string_view kEachYes =
    "  for (long i = 0; i < {0}; ++i) sums[i * {1}] += factor * yes_slope(z[i]) * dz[i];\n";
constexpr std::string_view kNoAndYes =
    "  sums[0] -= factor * yes_slope(z[0]) * dz[0];\n  sums[{1}] += factor * yes_slope(z[0]) * dz[0];\n";
constexpr std::string_view kShares = R"(  double total = 0, rise = 0;
  for (long i = 0; i < {0}; ++i) total += yes(z[i]), rise += yes_slope(z[i]) * dz[i];
  for (long i = 0; i < {0}; ++i) sums[i * {1}] += factor * (yes_slope(z[i]) * dz[i] - yes(z[i]) * rise / total) / total;
)";

constexpr std::string_view kPasses = R"(
static const float *linearise{0}(const float *w, const float *input, float *work) {{
{1}  return {2};
}}

static const float *push{0}(const float *w, const float *input, const float *tangent, float *work) {{
  (void)input;
{3}  return {4};
}}
)";

/// The work area is near one view at a time, so a push runs each forward again. The tables are the network's.
constexpr std::string_view kViews = R"(
static const float *linearise(const float *w, const float *input, float *work) {{
  const float *const outputs = forward(w, input, work);
  for (long i = 0; i < {outputs}; ++i) work[{work} + i] = outputs[i];
  return work + {work};
}}

static const float *push(const float *w, const float *input, const float *tangent, float *work) {{
  float *const sums = work + {work} + {outputs};
  float *const shown = sums + {outputs};
  float *const shown_tangent = shown + {inputs};
  for (long i = 0; i < {outputs}; ++i) sums[i] = 0;
  for (long view = 0; view < (long)(sizeof view_weights / sizeof *view_weights); ++view) {{
    show_view(view, input, shown);
    show_view(view, tangent, shown_tangent);
    linearise_view(w, shown, work);
    const float *const slopes = push_view(w, shown, shown_tangent, work);
    for (long i = 0; i < {outputs}; ++i) sums[i] += view_weights[view] * slopes[i];
  }}
  return sums;
}}
)";

/// Every tensor has room of its own for its values and its tangent, and for its activation's slopes.
class TangentWriter {
 public:
  explicit TangentWriter(const Graph& graph) : graph_(graph) {
    for (const Node& node : graph.nodes) add(node);
  }

  /// Leaves out the functions that `network` has. The names of the two passes get `ending`.
  [[nodiscard]] std::string text(const NetworkCode& network, std::string_view ending) const {
    std::string code = widest_ > 0 ? formatted("\nstatic const float no_biases[{}] = {{0}};\n", widest_) : "";
    for (const Code* pass : {&linearise_, &push_}) {
      for (const std::string& function : pass->functions) code += network.functions.contains(function) ? "" : function;
    }
    return code + formatted(kPasses, ending, linearise_.body, values_.back(), push_.body, tangents_.back());
  }

  [[nodiscard]] std::size_t work() const { return work_; }

 private:
  std::string room_for(const Node& node) {
    return formatted("(work + {})", std::exchange(work_, work_ + node.output.size()));
  }

  void add(const Node& node) {
    const std::string y = values_.emplace_back(room_for(node));
    const std::string dy = tangents_.emplace_back(room_for(node));
    const LayerKind kind = graph_.layers[node.index].kind;
    definition_of(kind).to_c({linearise_, graph_, node, values_[node.index], y, values_[node.skip]});
    push_through({push_, graph_, node, tangents_[node.index], dy, tangents_[node.skip], "no_biases"});
    if (node.activation == Activation::identity) return;
    const std::string slopes = room_for(node);
    const int count = node.output.size();
    linearise_.for_each(count, formatted("{}[i] = {}({}[i]);", slopes, define_slope(node, linearise_), y));
    linearise_.for_each(count, formatted("{0}[i] = {1}({0}[i]);", y, define_activation(node, linearise_)));
    push_.for_each(count, formatted("{}[i] *= {}[i];", dy, slopes));
  }

  /// `at` names the tangents.
  void push_through(const NodeSite& at) {
    const Node& node = at.node;
    const std::string& x = values_[node.index];
    const int size = node.input.size();
    switch (node.operation) {
      case Operation::dense:
      case Operation::conv: widest_ = std::max(widest_, node.output.channels); [[fallthrough]];
      case Operation::avgpool:
      case Operation::add:
      case Operation::dropout:
      case Operation::identity: return definition_of(graph_.layers[node.index].kind).to_c(at);
      case Operation::maxpool:
        return push_.call(kMaxpool, formatted("push_maxpool({}, {}, {}, {}, {}, {}, {});", x, at.x, at.y, at.image(),
                                              node.window.height, node.window.width, node.window.stride));
      case Operation::batchnorm:
        return push_.for_each(size, formatted("{0}[i] = {1}[i] * w[{2} + i / {4}] / sqrtf(w[{3} + i / {4}] + {5});",
                                              at.y, at.x, node.weights, node.statistics + node.input.channels,
                                              node.input.pixels(), literal(node.epsilon)));
      case Operation::layernorm:
        return push_.call(kLayernorm, formatted("push_layernorm({}, {}, {}, w + {}, {}, {});", x, at.x, at.y,
                                                node.weights, size, literal(node.epsilon)));
      case Operation::embed:
        return push_.for_each(node.output.size(),
                              formatted("{}[i] = i < {} ? {}[i] : 0;", at.y, graph_.embedded.front().input, at.x));
      case Operation::other: return push_through_other(at, x);
    }
  }

  void push_through_other(const NodeSite& at, const std::string& x) {
    const Node& node = at.node;
    const LayerKind kind = graph_.layers[node.index].kind;
    if (kind == LayerKind::prelu) {
      return push_.for_each(node.input.size(), formatted("{0}[i] = {2}[i] > 0 ? {1}[i] : {1}[i] * w[{3} + i / {4}];",
                                                         at.y, at.x, x, node.weights, node.input.pixels()));
    }
    if (kind == LayerKind::fourier) {
      return push_.call(kFourier, formatted("push_fourier({}, {}, {}, w + {}, {}, {});", x, at.x, at.y, node.statistics,
                                            node.input.size(), node.output.size() / 2));
    }
    if (kind != LayerKind::hashgrid)
      fail("the C export has no {} for the layer {}", "jacobian"_option, graph_.labels[node.index]);
    const GridShape grid = grid_at(graph_, node);
    const std::string function = formatted(kGridLevel, hash_factor(0), hash_factor(1), hash_factor(2), hash_factor(3));
    for (int i = 0; i < grid.level_count; ++i) {
      const GridLevel& level = grid.levels[i];
      push_.call(function, formatted("push_grid_level({}, {}, {} + {}, w + {}, {}, {}, {}, {}, {});", x, at.x, at.y,
                                     i * grid.features, node.weights + level.first * grid.features, grid.inputs,
                                     grid.features, level.cells, level.entries - 1, level.hashed));
    }
  }

  const Graph& graph_;
  Code linearise_;
  Code push_;
  std::vector<std::string> values_ = {"input"};
  std::vector<std::string> tangents_ = {"tangent"};
  std::size_t work_ = 0;
  int widest_ = 0;  ///< The most biases of a layer.
};

std::string input_slopes_code(const Encoding& encoding) {
  if (!encoding.channels.empty())
    return formatted(kPixelSlopes, formatted("1 / channel_scalings[column / {}].scale", encoding.pixel_shape.back()));
  if (encoding.source == Source::pixels) return formatted(kPixelSlopes, "1");
  std::vector<std::string> firsts;
  int first = 0;
  for (const Feature& feature : encoding.features) {
    firsts.push_back(std::to_string(first));
    first += feature.width();
  }
  return formatted(kFeatureSlopes, braced(firsts));
}

std::string output_slopes_code(const Encoding& encoding, std::size_t columns) {
  std::string code;
  std::string_view body = encoding.task == Task::regression ? kValues : kSoftmax;
  if (encoding.task != Task::regression && encoding.loss != Loss::cross_entropy) {
    code = formatted("\nstatic double yes_slope(double z) {{ return {}; }}\n",
                     encoding.loss == Loss::binary_cross_entropy ? "yes(z) * yes(-z)" : "yes(z) == z ? 1 : 0");
    body = encoding.task == Task::multilabel ? kEachYes : encoding.outputs == 1 ? kNoAndYes : kShares;
  }
  return code + "\nstatic void add_slopes(const float *z, const float *dz, double factor, double *sums) {\n" +
         formatted(fmt::runtime(body), encoding.outputs, columns) + "}\n";
}

}  // namespace

JacobianCode jacobian_code(const Encoding& encoding, const Graph& graph, const NetworkCode& network) {
  const TangentWriter writer(graph);
  const std::size_t columns = encoding.source == Source::pixels ? graph.input.size() : encoding.features.size();
  const bool has_views = encoding.tta != Tta::none;
  JacobianCode code{writer.text(network, has_views ? "_view" : ""),
                    input_slopes_code(encoding) + output_slopes_code(encoding, columns), writer.work()};
  if (!has_views) return code;
  code.work = std::max(code.work, network.work);
  code.network += formatted(fmt::runtime(kViews), fmt::arg("work", code.work), fmt::arg("inputs", graph.input.size()),
                            fmt::arg("outputs", graph.outputs()));
  code.work += std::size_t{2} * (graph.input.size() + graph.outputs());
  return code;
}

}  // namespace snapfit::c99
