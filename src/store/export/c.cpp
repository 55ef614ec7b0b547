// A whole model as C: its declarations, its weights, and `decode_outputs` averaged over its members.
#include <algorithm>

#include "core/format.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/missing.hpp"
#include "data/encoding/output_scaling.hpp"
#include "snapfit/export.hpp"
#include "store/export/c_parts.hpp"
#include "store/export/probability.hpp"
#include "trained/model_parts.hpp"

namespace snapfit {
namespace c99 {
namespace {

constexpr std::string_view kDeclarations =
    R"(/* A model exported by snapfit. It needs only libm, allocates nothing and keeps no state.
 * Do not compile it with -ffast-math: NaN marks a gap. To use this file as its own header, define
 * {upper}_DECLARATIONS_ONLY before including it. */

#define {upper}_INPUTS {inputs}
#define {upper}_OUTPUTS {outputs}
#define {upper}_SCRATCH {scratch} /* floats */

/* What it takes on a device, apart from a few kilobytes of code. */
#define {upper}_FLASH_BYTES {flash} /* about, for its weights and other constants */
#define {upper}_RAM_BYTES {ram} /* its scratch memory */

#ifdef __cplusplus
extern "C" {{
#endif

/* Predicts one row: {upper}_INPUTS {input_text}.
 * Writes {upper}_OUTPUTS {output_text}, and returns {result_text}.
 * It keeps {upper}_SCRATCH floats on the stack. */
long {prefix}_predict(const {type} *input, double *output);

/* The same, with {upper}_SCRATCH floats of the caller's in place of the stack. */
long {prefix}_predict_in(const {type} *input, double *output, float *scratch);

extern const char *const {prefix}_output_names[{upper}_OUTPUTS];
{more}
#ifdef __cplusplus
}}
#endif

#ifndef {upper}_DECLARATIONS_ONLY
#include <math.h>
)";

constexpr std::string_view kCategoryDeclaration = R"(
/* The value for `input[column]` that stands for a category, or for yes or no. An unseen category gives -1, and "" or
 * NULL a gap. */
double {}_category(long column, const char *text);
)";

constexpr std::string_view kFloatDeclarations = R"(
/* Both again, with no double anywhere. Define {upper}_FLOAT_ONLY to compile only these two. */
long {prefix}_predict_float(const float *input, float *output);
long {prefix}_predict_float_in(const float *input, float *output, float *scratch);
)";

constexpr std::string_view kPredict = R"(
long {prefix}_predict_in(const {type} *input, double *output, float *scratch) {{
  const long members = (long)(sizeof weights / sizeof *weights);
{encode}  for (long i = 0; i < {upper}_OUTPUTS; ++i) output[i] = 0;
  for (long i = 0; i < members; ++i) add_predictions(forward(weights[i], {encoded}, scratch), output);
  for (long i = 0; i < {upper}_OUTPUTS; ++i) output[i] /= (double)members;
{offset}{result}}}

long {prefix}_predict(const {type} *input, double *output) {{
  float scratch[{upper}_SCRATCH];
  return {prefix}_predict_in(input, output, scratch);
}}
)";

constexpr std::string_view kSpreadDeclarations = R"(
/* {prefix}_predict, and the members' standard deviation round each output. Both keep {upper}_OUTPUTS more numbers on the
 * stack. */
long {prefix}_predict_spread(const {type} *input, double *output, double *spread);
long {prefix}_predict_spread_in(const {type} *input, double *output, double *spread, float *scratch);
)";

constexpr std::string_view kSpread = R"(
long {prefix}_predict_spread_in(const {type} *input, double *output, double *spread, float *scratch) {{
  const long members = (long)(sizeof weights / sizeof *weights);
{encode}  for (long i = 0; i < {upper}_OUTPUTS; ++i) output[i] = spread[i] = 0;
  for (long member = 0; member < members; ++member) {{
    double own[{upper}_OUTPUTS] = {{0}};
    add_predictions(forward(weights[member], {encoded}, scratch), own);
    for (long i = 0; i < {upper}_OUTPUTS; ++i) {{
      const double away = own[i] - output[i];
      output[i] += away / (double)(member + 1);
      spread[i] += away * (own[i] - output[i]);
    }}
  }}
  for (long i = 0; i < {upper}_OUTPUTS; ++i) spread[i] = sqrt(spread[i] / (double)members);
{offset}{result}}}

long {prefix}_predict_spread(const {type} *input, double *output, double *spread) {{
  float scratch[{upper}_SCRATCH];
  return {prefix}_predict_spread_in(input, output, spread, scratch);
}}
)";

constexpr std::string_view kJacobianDeclarations = R"(
/* {prefix}_predict, and in jacobian[i * {upper}_INPUTS + j] the derivative of output i by input j. That is NaN for a
 * category or a gap. Its scratch memory is larger. */
long {prefix}_jacobian(const {type} *input, double *output, double *jacobian);
long {prefix}_jacobian_in(const {type} *input, double *output, double *jacobian, float *scratch);
)";

constexpr std::string_view kJacobian = R"(
long {prefix}_jacobian_in(const {type} *input, double *output, double *jacobian, float *scratch) {{
  const long members = (long)(sizeof weights / sizeof *weights), entries = (long){upper}_OUTPUTS * {upper}_INPUTS;
  float *const tangent = scratch + {work};
{encode}  for (long i = 0; i < {upper}_OUTPUTS; ++i) output[i] = 0;
  for (long i = 0; i < entries; ++i) jacobian[i] = 0;
  for (long member = 0; member < members; ++member) {{
    const float *const z = linearise(weights[member], {encoded}, scratch);
    add_predictions(z, output);
    for (long column = 0; column < {upper}_INPUTS; ++column) {{
      for (long i = 0; i < {width}; ++i) tangent[i] = 0;
      const double factor = input_slopes(input, column, tangent) / (double)members;
      add_slopes(z, push(weights[member], {encoded}, tangent, scratch), factor, jacobian + column);
    }}
  }}
  for (long i = 0; i < {upper}_OUTPUTS; ++i) output[i] /= (double)members;
{offset}{result}}}

long {prefix}_jacobian(const {type} *input, double *output, double *jacobian) {{
  float scratch[{upper}_JACOBIAN_SCRATCH];
  return {prefix}_jacobian_in(input, output, jacobian, scratch);
}}
)";

constexpr std::string_view kLikeliest = R"(  long likeliest = 0;
  for (long i = 1; i < {}_OUTPUTS; ++i) {{
    if (output[i] > output[likeliest]) likeliest = i;
  }}
  return likeliest;
)";

constexpr std::string_view kValues = R"(
static const struct scaling {{ int is_logarithm; double center, scale, rate; }} scalings[] = {1};

static void add_predictions(const float *z, double *sums) {{
  for (long i = 0; i < {0}; ++i) {{
    const double value = z[i];
    sums[i] += scalings[i].center + scalings[i].scale * (scalings[i].is_logarithm ? exp(scalings[i].rate * value) : value);
  }}
}}
)";

constexpr std::string_view kSoftmax = R"(
static void add_predictions(const float *z, double *sums) {{
  double top = z[0], total = 0;
  for (long i = 1; i < {0}; ++i) top = fmax(top, z[i]);
  for (long i = 0; i < {0}; ++i) total += exp(z[i] - top);
  for (long i = 0; i < {0}; ++i) sums[i] += exp(z[i] - top) / total;
}}
)";

constexpr std::string_view kEachYes = "  for (long i = 0; i < {0}; ++i) sums[i] += yes(z[i]);\n";
constexpr std::string_view kNoAndYes = "  sums[0] += 1 - yes(z[0]);\n  sums[1] += yes(z[0]);\n";
constexpr std::string_view kShares = R"(  double total = 0;
  for (long i = 0; i < {0}; ++i) total += yes(z[i]);
  for (long i = 0; i < {0}; ++i) sums[i] += yes(z[i]) / total;
)";

/// Defines `static void add_predictions(const float *outputs, double *sums)`.
std::string decoding_code(const Encoding& encoding) {
  if (encoding.task == Task::regression) {
    std::vector<std::string> scalings;
    for (int i = 0; i < encoding.outputs; ++i) {
      const auto [is_logarithm, center, scale, rate] = output_scaling(encoding, i);
      scalings.push_back(
          formatted("{{{:d}, {}, {}, {}}}", is_logarithm, literal(center), literal(scale), literal(rate)));
    }
    return formatted(kValues, encoding.outputs, braced(scalings));
  }
  if (encoding.loss == Loss::cross_entropy) return formatted(kSoftmax, encoding.outputs);
  const std::string yes = encoding.loss == Loss::binary_cross_entropy
                              ? "1 / (1 + exp(-z))"
                              : formatted("z < {0} ? {0} : z > {1} ? {1} : z", literal(double{least_probability()}),
                                          literal(double{most_probability()}));
  const std::string_view body = encoding.task == Task::multilabel ? kEachYes
                                : encoding.outputs == 1           ? kNoAndYes
                                                                  : kShares;
  return formatted(
      "\nstatic double yes(double z) {{ return {}; }}\n\nstatic void add_predictions(const float *z, double *sums) "
      "{{\n{}}}\n",
      yes, formatted(fmt::runtime(body), encoding.outputs));
}

std::string weights_code(const ModelParts& model) {
  std::string code =
      formatted("\nstatic const float weights[{}][{}] = {{", model.members.size(), model.graph.parameters);
  for (const Weights& weights : model.members) code += literals(weights) + ", ";
  return code + "};\n";
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

void check_prefix(const std::string& prefix) {
  const auto fits = [](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; };
  if (prefix.empty() || !is_letter(prefix.front()) || !std::ranges::all_of(prefix, fits)) {
    fail("{} must be a letter and then letters, digits or underscores, not {}", "prefix"_option, in_quotes(prefix));
  }
}

class FileWriter {
 public:
  FileWriter(const ModelParts& model, const std::string& prefix, const COptions& options = {})
      : model_(model),
        encoding_(model.encoding),
        prefix_(prefix),
        upper_(prefix),
        has_spread_(options.spread),
        network_(network_code(model.graph, model.encoding.tta)) {
    if (options.jacobian) jacobian_ = jacobian_code(encoding_, model.graph, network_);
    for (char& c : upper_) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
    const auto is_date = [](const Feature& feature) { return feature.kind == ColumnKind::date; };
    if (!has_categories(encoding_) && std::ranges::none_of(encoding_.features, is_date))
      floats_ = in_floats(in_doubles(), prefix_);
  }

  [[nodiscard]] std::string text() const {
    const std::string round_network =
        floats_ ? formatted("\n#ifndef {}_FLOAT_ONLY{}#endif\n{}", upper_, in_doubles(), *floats_) : in_doubles();
    return declarations() + names() + weights_code(model_) + network_.text + (jacobian_ ? jacobian_->network : "") +
           round_network + "#endif\n";
  }

  [[nodiscard]] CFootprint footprint() const {
    constexpr std::size_t kScalingBytes = 32;
    TableBytes bytes = table_bytes(encoding_);
    if (encoding_.task == Task::regression) bytes.doubles += kScalingBytes * encoding_.outputs;
    std::size_t flash = sizeof(float) * model_.members.size() * model_.graph.parameters + bytes.doubles + bytes.rest;
    if (floats_) flash += bytes.doubles / 2 + bytes.rest;
    for (const auto& names : {names_of(encoding_.features), prediction_names(encoding_)}) {
      for (const std::string& name : names) flash += sizeof(char*) + name.size() + 1;
    }
    return {flash, sizeof(float) * scratch()};
  }

 private:
  [[nodiscard]] bool pixels() const { return encoding_.source == Source::pixels; }
  [[nodiscard]] bool signals() const { return !encoding_.channels.empty(); }
  [[nodiscard]] bool encodes() const { return !pixels() || signals(); }
  [[nodiscard]] std::size_t scratch() const { return network_.work + (encodes() ? model_.graph.input.size() : 0); }
  [[nodiscard]] bool classifies() const { return encoding_.task == Task::classification; }

  template <class... Arguments>
  [[nodiscard]] std::string fill(std::string_view pattern, const Arguments&... arguments) const {
    return formatted(fmt::runtime(pattern), fmt::arg("prefix", prefix_), fmt::arg("upper", upper_),
                     fmt::arg("type", pixels() ? "float" : "double"), arguments...);
  }

  [[nodiscard]] std::string declarations() const {
    const std::size_t encoded = model_.graph.input.size();
    const bool divides = !encoding_.pixels || encoding_.pixels->scale != PixelScale::other;
    const std::string input_text = pixels()
                                       ? formatted("values as {}, {}", shape_text(encoding_.pixel_shape),
                                                   divides ? "with bytes divided by 255" : "on the scale of training")
                                       : std::string("values as the data has them, with dates as days since 1970") +
                                             (encoding_.version > 1 ? " on the local clock" : "");
    std::string more = pixels() ? "" : fill("extern const char *const {prefix}_input_names[{upper}_INPUTS];\n");
    if (floats_) more += fill(kFloatDeclarations);
    more += extra_declarations();
    if (has_categories(encoding_)) more += formatted(kCategoryDeclaration, prefix_);
    return fill(kDeclarations, fmt::arg("inputs", pixels() ? encoded : encoding_.features.size()),
                fmt::arg("outputs", prediction_names(encoding_).size()), fmt::arg("scratch", scratch()),
                fmt::arg("flash", footprint().flash_bytes), fmt::arg("ram", footprint().ram_bytes),
                fmt::arg("input_text", input_text),
                fmt::arg("output_text", encoding_.task == Task::regression ? "values" : "probabilities"),
                fmt::arg("result_text", classifies() ? "the index of the likeliest class" : "0"),
                fmt::arg("more", more));
  }

  [[nodiscard]] std::string extra_declarations() const {
    std::string text;
    const auto declare = [&](std::string_view pattern) {
      const std::string declared = fill(pattern);
      text += declared;
      if (floats_) text += in_floats(declared.substr(declared.find("*/\n") + 3), prefix_).value_or("");
    };
    if (has_spread_) declare(kSpreadDeclarations);
    if (!jacobian_) return text;
    declare(kJacobianDeclarations);
    const std::size_t scratch = jacobian_->work + std::size_t{encodes() ? 2U : 1U} * model_.graph.input.size();
    return text + formatted("#define {}_JACOBIAN_SCRATCH {} /* floats */\n", upper_, scratch);
  }

  [[nodiscard]] std::string names() const {
    const auto define = [&](std::string_view which, const std::vector<std::string>& names) {
      return formatted("\nconst char *const {}_{}_names[] = {};\n", prefix_, which, literals(names));
    };
    return (pixels() ? "" : define("input", names_of(encoding_.features))) +
           define("output", prediction_names(encoding_));
  }

  /// A row without its offset is predicted as NaN.
  [[nodiscard]] std::string offset(std::string_view values, const std::string& count) const {
    if (!encoding_.offset) return {};
    const std::string given = formatted("input[{}]", *encoding_.offset);
    std::string factor = formatted("exp({} - ({}))", given, literal(encoding_.features[*encoding_.offset].center));
    for (const double gap : MissingValues(encoding_.overrides.missing).values_for(ColumnKind::number))
      factor = formatted("{} == {} ? (double)NAN : {}", given, literal(gap), factor);
    return formatted("  for (long i = 0; i < {}; ++i) {}[i] *= {};\n", count, values, factor);
  }

  /// All that comes before and after the network.
  [[nodiscard]] std::string in_doubles() const {
    const std::string before = signals() ? signal_code(encoding_) : pixels() ? "" : feature_code(encoding_, prefix_);
    std::string code = before + decoding_code(encoding_) + function(kPredict, network_.work);
    if (has_spread_) code += function(kSpread, network_.work, offset("spread", upper_ + "_OUTPUTS"));
    if (!jacobian_) return code;
    std::string by_offset = offset("jacobian", "entries");
    // A prediction is proportional to the exponential of the offset, so it is its own derivative.
    if (encoding_.offset) {
      by_offset +=
          fill("  for (long i = 0; i < {upper}_OUTPUTS; ++i) jacobian[i * {upper}_INPUTS + {column}] += output[i];\n",
               fmt::arg("column", *encoding_.offset));
    }
    return code + jacobian_->slopes + function(kJacobian, jacobian_->work + model_.graph.input.size(), by_offset);
  }

  /// The encoded row is at `encoded_at` in the scratch memory.
  [[nodiscard]] std::string function(std::string_view pattern, std::size_t encoded_at,
                                     const std::string& after_offset = {}) const {
    const std::string encoded = encodes() ? formatted("scratch + {}", encoded_at) : "input";
    return fill(pattern, fmt::arg("encode", encodes() ? formatted("  encode(input, {});\n", encoded) : ""),
                fmt::arg("encoded", encoded), fmt::arg("work", jacobian_ ? jacobian_->work : 0),
                fmt::arg("width", model_.graph.input.size()),
                fmt::arg("offset", offset("output", upper_ + "_OUTPUTS") + after_offset),
                fmt::arg("result", classifies() ? formatted(kLikeliest, upper_) : "  return 0;\n"));
  }

  const ModelParts& model_;
  const Encoding& encoding_;
  std::string prefix_;
  std::string upper_;
  bool has_spread_;
  NetworkCode network_;
  std::optional<JacobianCode> jacobian_;
  std::optional<std::string> floats_;
};

}  // namespace
}  // namespace c99

std::string to_c(const Model& model, const std::string& prefix, const COptions& options) {
  c99::check_prefix(prefix);
  if (options.spread && model.members() == 1)
    fail("{} needs an ensemble: train with {} N", "spread"_option, "ensemble"_option);
  return c99::FileWriter(model.parts(), prefix, options).text();
}

CFootprint c_footprint(const Model& model) { return c99::FileWriter(model.parts(), "model").footprint(); }

}  // namespace snapfit
