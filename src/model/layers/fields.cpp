// Encodings of a point, for networks that stand for a field: Fourier features and hash grids.
#include "model/fields.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "model/layer_definition.hpp"

namespace snapfit {
namespace {

/// A float tells no more cells apart.
constexpr int kMostCells = 1 << 24;
/// As in Müller and others, 2022: the grid starts as next to nothing, and not as noise.
constexpr float kInitialGridBound = 1e-4F;

/// By repeated products, which round alike everywhere.
double cells_at(const HashGrid& grid, int level) {
  double cells = grid.base;
  for (int i = 0; i < level; ++i) cells *= grid.growth;
  return std::floor(cells);
}

GridShape shape_of(const HashGrid& grid, int inputs) {
  GridShape shape{.inputs = inputs, .features = grid.features, .level_count = grid.levels};
  int first = 0;
  for (int level = 0; level < grid.levels; ++level) {
    const double cells = cells_at(grid, level);
    double corners = 1;
    for (int i = 0; i < inputs; ++i) corners *= cells + 1;
    const bool hashed = corners > grid.entries;
    shape.levels[level] = {static_cast<int>(cells), first, hashed ? grid.entries : static_cast<int>(corners),
                           static_cast<int>(hashed)};
    first += shape.levels[level].entries;
  }
  return shape;
}

}  // namespace

Layer layers::fourier(int frequencies, float sigma) {
  constexpr float kWidest = 1e6F;
  const bool valid = sigma >= 1 / kWidest && sigma <= kWidest;
  if (!valid) fail("'sigma' must be from {} to {}, not {}", 1 / kWidest, kWidest, sigma);
  return {.kind = LayerKind::fourier,
          .units = checked_argument(frequencies, "the number of frequencies", 1, limits::kLayerUnits / 2),
          .argument = sigma};
}

Layer layers::hashgrid(const HashGrid& grid) {
  const auto check_power_of_two = [](int value, std::string_view what, int least, int most) {
    if (!std::has_single_bit(static_cast<u32>(checked_argument(value, what, least, most))))
      fail("{} must be a power of two, not {}", what, value);
  };
  checked_argument(grid.levels, "the number of levels", 1, kMostGridLevels);
  check_power_of_two(grid.features, "the number of features", 1, kMostGridFeatures);
  check_power_of_two(grid.entries, "the number of entries", 2, limits::kLayerUnits);
  checked_argument(grid.base, "the base resolution", 1, kMostCells);
  const bool grows = grid.growth >= 1 && grid.growth <= kMostCells;
  if (!grows) fail("the growth must be from 1 to {}, not {}", kMostCells, grid.growth);
  if (const double finest = cells_at(grid, grid.levels - 1); finest > kMostCells)
    fail("the finest level would have {:.3g} cells along each input, and the limit is {}", finest, kMostCells);
  return {.kind = LayerKind::hashgrid, .grid = grid};
}

GridShape grid_at(const Graph& graph, const Node& node) {
  return shape_of(graph.layers[node.index].grid, node.input.size());
}

namespace {

/// Returns the number of inputs. As the first layer, it gets them in fp32 on every engine.
int start_field(const Layer& layer, GraphBuilder& graph) {
  if (!graph.is_first_layer()) fail("it must be the first layer");
  if (!graph.is_flat()) fail("it needs plain features, but gets rows of {}", shape_text(graph.shape()));
  graph.start(layer);
  graph.refuse_activation();
  return graph.extent().size();
}

Layer read_fourier(Arguments& arguments) {
  const int frequencies = arguments.integer("frequencies");
  return layers::fourier(frequencies, static_cast<float>(arguments.number("sigma", 1)));
}

std::string write_fourier(const Layer& layer) {
  return layer.argument == 1 ? std::to_string(layer.units) : formatted("{},sigma={}", layer.units, layer.argument);
}

void build_fourier(const Layer& layer, GraphBuilder& graph) {
  const int inputs = start_field(layer, graph);
  graph.add_statistics("frequencies", {layer.units, inputs}, ParameterRole::frequency, layer.argument);
  graph.set_output({2 * layer.units});
}

constexpr std::string_view kFourier = R"(
static void fourier(const float *x, float *y, const float *frequencies, long inputs, long count) {
  for (long wave = 0; wave < count; ++wave, frequencies += inputs) {
    float turns = 0;
    for (long i = 0; i < inputs; ++i) turns += frequencies[i] * x[i];
    const float angle = 6.2831853f * (turns - rintf(turns));
    y[wave] = sinf(angle);
    y[count + wave] = cosf(angle);
  }
}
)";

void fourier_to_c(const c99::NodeSite& at) {
  at.code.call(kFourier, formatted("fourier({}, {}, w + {}, {}, {});", at.x, at.y, at.node.statistics,
                                   at.node.input.size(), at.node.output.size() / 2));
}

onnx::Rows fourier_to_onnx(const onnx::NodeSite& at) {
  using onnx::Value;
  onnx::GraphWriter& out = at.out;
  const int inputs = at.node.input.size();
  const Value frequencies = at.parameters(at.node.statistics, {at.node.output.size() / 2, inputs});
  const Value turns = out.apply("Gemm", {at.input({inputs}), frequencies}, {{"transB", 1}});
  const Value within_one = out.apply("Sub", {turns, out.apply("Round", {turns})});
  const Value angles = out.apply("Mul", {within_one, out.scalar(2 * std::numbers::pi)});
  return {out.concatenate({out.apply("Sin", {angles}), out.apply("Cos", {angles})}), {at.node.output.size()}};
}

Layer read_hashgrid(Arguments& arguments) {
  const HashGrid usual;
  return layers::hashgrid({arguments.integer("levels"), arguments.integer("features", usual.features),
                           arguments.integer("entries", usual.entries), arguments.integer("base", usual.base),
                           arguments.number("growth", usual.growth)});
}

std::string write_hashgrid(const Layer& layer) {
  const HashGrid usual;
  const HashGrid& grid = layer.grid;
  return formatted("{},{}{}{}{}", grid.levels, grid.features, named_argument("entries", grid.entries, usual.entries),
                   named_argument("base", grid.base, usual.base),
                   grid.growth == usual.growth ? "" : formatted(",growth={}", grid.growth));
}

void build_hashgrid(const Layer& layer, GraphBuilder& graph) {
  const int inputs = start_field(layer, graph);
  if (inputs > kMostGridInputs) {
    fail("it takes 1 to {} inputs, but gets {} (a column with categories, bins or gaps gives several)", kMostGridInputs,
         inputs);
  }
  // Its table is the first of the parameters, where the node's `weights` already point.
  graph.add_parameters("weight", {shape_of(layer.grid, inputs).entries(), layer.grid.features}, ParameterRole::grid,
                       kInitialGridBound);
  graph.set_output({layer.grid.levels * layer.grid.features});
}

constexpr std::string_view kGridLevel = R"(
static void grid_level(const float *x, float *y, const float *table, int inputs, int features, long cells,
                       unsigned long hash_mask, int hashed) {{
  static const unsigned long factors[] = {{{}ul, {}ul, {}ul, {}ul}};
  for (int f = 0; f < features; ++f) y[f] = 0;
  for (int corner = 0; corner < 1 << inputs; ++corner) {{
    unsigned long entry = 0, stride = 1;
    float weight = 1;
    for (int i = 0; i < inputs; ++i, stride *= (unsigned long)cells + 1) {{
      const float position = (x[i] > 0 ? x[i] < 1 ? x[i] : 1 : 0) * (float)cells;
      const long cell = (long)position < cells ? (long)position : cells - 1;
      const unsigned long place = (unsigned long)(cell + (corner >> i & 1));
      weight *= corner >> i & 1 ? position - (float)cell : 1 - (position - (float)cell);
      entry = hashed ? (entry ^ place * factors[i]) & hash_mask : entry + place * stride;
    }}
    for (int f = 0; f < features; ++f) y[f] += weight * table[(long)entry * features + f];
  }}
}}
)";

void hashgrid_to_c(const c99::NodeSite& at) {
  const GridShape grid = grid_at(at.graph, at.node);
  const std::string function = formatted(kGridLevel, hash_factor(0), hash_factor(1), hash_factor(2), hash_factor(3));
  for (int i = 0; i < grid.level_count; ++i) {
    const GridLevel& level = grid.levels[i];
    at.code.call(function, formatted("grid_level({}, {} + {}, w + {}, {}, {}, {}, {}, {});", at.x, at.y,
                                     i * grid.features, at.node.weights + level.first * grid.features, grid.inputs,
                                     grid.features, level.cells, level.entries - 1, level.hashed));
  }
}

/// All levels at once. Values are batch x levels x corners, or have sizes of 1 in place of those.
class GridWriter {
 public:
  explicit GridWriter(const onnx::NodeSite& at) : at_(at), out_(at.out), grid_(grid_at(at.graph, at.node)) {}

  [[nodiscard]] onnx::Rows rows() const {
    const Value points = out_.apply("Clip", {at_.input({grid_.inputs}), out_.scalar(0), out_.scalar(1)});
    const Value cells = out_.cast(by_level([](const GridLevel& level) { return level.cells; }), Type::f32);
    std::vector<Value> places;
    Value weights = out_.scalar(1);
    for (int input = 0; input < grid_.inputs; ++input) {
      const Value x = onnx::reshaped(out_, {out_.pick_columns(points, {input}), {1}}, {1, 1});
      const Value position = out_.apply("Mul", {x, cells});
      const Value cell =
          out_.apply("Min", {out_.apply("Floor", {position}), out_.apply("Sub", {cells, out_.scalar(1)})});
      std::vector<double> ends(1 << grid_.inputs);
      for (std::size_t corner = 0; corner < ends.size(); ++corner)
        ends[corner] = static_cast<double>(corner >> input & 1);
      const Value place = out_.apply("Add", {cell, out_.floats(ends)});
      const Value distance = out_.apply("Abs", {out_.apply("Sub", {position, place})});
      weights = out_.apply("Mul", {weights, out_.apply("Sub", {out_.scalar(1), distance})});
      places.push_back(out_.cast(place, Type::i64));
    }
    const Value table = at_.parameters(at_.node.weights, {grid_.entries(), grid_.features});
    const Value sums = out_.apply("MatMul", {out_.apply("Unsqueeze", {weights, out_.integers({2})}),
                                             out_.apply("Gather", {table, entries(places)})});
    const Shape flat = {at_.node.output.size()};
    return {onnx::reshaped(out_, {sums, {grid_.level_count, 1, grid_.features}}, flat), flat};
  }

 private:
  using Value = onnx::Value;
  using Type = onnx::Type;

  template <class Field>
  [[nodiscard]] Value by_level(Field field) const {
    onnx::Integers values;
    for (const GridLevel& level : std::span(grid_.levels, grid_.level_count)) values.push_back(field(level));
    return out_.apply("Reshape", {out_.integers(values), out_.integers({-1, 1})});
  }

  [[nodiscard]] Value entries(const std::vector<Value>& places) const {
    // A level that is hashed has no stride, so that its sum cannot overflow.
    const Value stride = by_level([](const GridLevel& level) { return level.hashed != 0 ? 0 : level.cells + 1; });
    Value own = places.back();
    for (std::size_t i = places.size() - 1; i-- > 0;)
      own = out_.apply("Add", {out_.apply("Mul", {own, stride}), places[i]});
    const Value has_own = out_.apply("Greater", {stride, out_.integers({0})});
    return out_.apply("Add", {out_.apply("Where", {has_own, own, hash(places)}),
                              by_level([](const GridLevel& level) { return level.first; })});
  }

  /// Opset 13 has no operators on bits. A bit of an exclusive or is the sum of its operands' bits, modulo 2.
  [[nodiscard]] Value hash(const std::vector<Value>& places) const {
    onnx::Integers bits = {1};
    while (2 * bits.back() < at_.graph.layers[at_.node.index].grid.entries) bits.push_back(2 * bits.back());
    const Value powers = out_.integers(bits);
    Value sum = out_.integers({0});
    for (int i = 0; i < grid_.inputs; ++i) {
      const Value term = out_.apply("Mul", {places[i], out_.integers({hash_factor(i)})});
      sum = out_.apply("Add", {sum, out_.apply("Div", {out_.apply("Unsqueeze", {term, out_.integers({3})}), powers})});
    }
    const Value kept = out_.apply("Mul", {out_.apply("Mod", {sum, out_.integers({2})}), powers});
    return out_.apply("ReduceSum", {kept, out_.integers({3})}, {{"keepdims", 0}});
  }

  const onnx::NodeSite& at_;
  onnx::GraphWriter& out_;
  GridShape grid_;
};

constexpr auto kLayers = std::to_array<LayerDefinition>({
    {.kind = LayerKind::fourier,
     .name = "fourier",
     .read = read_fourier,
     .write = write_fourier,
     .build = build_fourier,
     .to_c = fourier_to_c,
     .to_onnx = fourier_to_onnx},
    {.kind = LayerKind::hashgrid,
     .name = "hashgrid",
     .read = read_hashgrid,
     .write = write_hashgrid,
     .build = build_hashgrid,
     .to_c = hashgrid_to_c,
     .to_onnx = [](const onnx::NodeSite& at) { return GridWriter(at).rows(); }},
});

}  // namespace

std::span<const LayerDefinition> field_layers() { return kLayers; }

}  // namespace snapfit
