// The formulas beside `Feature`, as C: a table of features and one loop over it.
#include <algorithm>
#include <map>

#include "core/format.hpp"
#include "data/encoding/missing.hpp"
#include "store/export/c_parts.hpp"

namespace snapfit::c99 {
namespace {

constexpr std::string_view kFeatureType = R"(
enum kind { NUMBER, BOOLEAN, ONE_HOT, EMBEDDED };

struct feature {
  enum kind kind;
  int marks_gaps, has_code;
  long first, count; /* its edges in `cuts`, or its categories in `levels` */
  int periods;       /* in `cuts`, after its edges */
  int gaps;          /* the values that are gaps, after its periods or among its categories */
  double gain, fill, center, scale, soft_clip, bin_gain;
};
)";

constexpr std::string_view kEncode = R"(
static double within(double x, double bound) { return x < -bound ? -bound : x > bound ? bound : x; }

static float *encode_number(const struct feature *f, double x, float *out) {
  const double *cut = cuts + f->first;
  double z = within((x - f->center) / f->scale, LARGEST_INPUT);
  if (f->soft_clip > 0) z /= sqrt(1 + z * z / (f->soft_clip * f->soft_clip));
  *out++ = (float)(f->gain * z);
  for (long i = 1; i < f->count; ++i) {
    const double past = x - cut[i - 1], half = cut[i] / 2 - cut[i - 1] / 2; /* rounding may leave a bin no width */
    *out++ = (float)(f->bin_gain * (past > 0 ? within(past / half - 1, 1) : -1));
  }
  for (int i = 0; i < f->periods; ++i) {
    const double period = cut[f->count + i];
    const double angle = 6.283185307179586 * (fmod(x, period) / period);
    *out++ = (float)sin(angle);
    *out++ = (float)cos(angle);
  }
  return out;
}

static int is_gap(const struct feature *f, double x) {
  int gap = isnan(x) != 0;
  for (int j = 0; f->kind == NUMBER && j < f->gaps; ++j) gap |= x == cuts[f->first + f->count + f->periods + j];
  return gap;
}

static long code_of(const struct feature *f, double x) {
  long below = 0;
  if (f->kind == ONE_HOT || f->kind == EMBEDDED) return x >= 0 && x < (double)f->count ? (long)x + 1 : 0;
  if (is_gap(f, x)) x = f->fill;
  while (below + 1 < f->count && cuts[f->first + below] < x) ++below;
  return below;
}
)";

constexpr std::string_view kStatistics = R"(
static float *encode_statistics(const double *input, float *out) {
  for (long i = 0; i < (long)(sizeof statistics / sizeof *statistics); ++i) {
    const struct statistic *s = &statistics[i];
    long long key = code_of(&features[s->a], input[s->a]);
    long low = s->first + 1, high = s->end, found = s->first;
    if (s->b >= 0) key = key * (features[s->b].count + 1) + code_of(&features[s->b], input[s->b]);
    while (low < high) {
      const long middle = low + (high - low) / 2;
      if (keys[middle] == key) found = middle;
      if (keys[middle] < key) low = middle + 1; else high = middle;
    }
    *out++ = key_inputs[2 * found];
    *out++ = key_inputs[2 * found + 1];
  }
  return out;
}
)";

constexpr std::string_view kEncodeRow = R"(
static void encode(const double *input, float *out) {{
  const long count = (long)(sizeof features / sizeof *features);
  for (long i = 0; i < count; ++i) {{
    const struct feature *f = &features[i];
    const int gap = is_gap(f, input[i]);
    if (f->kind == EMBEDDED) continue;
    if (f->kind != ONE_HOT) {{
      out = encode_number(f, gap ? f->fill : input[i], out);
    }} else {{
      for (long level = 0; level < f->count; ++level) *out++ = input[i] == (double)level ? (float)f->gain : 0.0f;
    }}
    if (f->marks_gaps) *out++ = (float)gap;
  }}
{}  for (long i = 0; i < count; ++i) {{
    if (features[i].has_code) *out++ = (float)code_of(&features[i], input[i]);
  }}
}}
)";

constexpr std::string_view kFindLevel = R"(
static int compare(const char *a, const char *b) {
  while (*a != 0 && *a == *b) ++a, ++b;
  return (unsigned char)*a - (unsigned char)*b;
}

static double truth_of(const char *text) {
  static const char *const words[] = {"false", "true", "no", "yes", "f", "t", "n", "y", "0", "1"};
  for (int i = 0; i < 10; ++i) {
    const char *a = text, *b = words[i];
    while (*b != 0 && (*a >= 'A' && *a <= 'Z' ? *a - 'A' + 'a' : *a) == *b) ++a, ++b;
    if (*a == 0 && *b == 0) return i % 2;
  }
  return NAN;
}

static double find_level(const struct feature *f, const char *text) {
  long low = f->first, high = f->kind == NUMBER ? low : low + f->count + f->gaps;
  if (text == 0) return NAN;
  if (f->kind == BOOLEAN) return truth_of(text);
  while (low < high) {
    const long middle = low + (high - low) / 2;
    const int order = compare(text, levels[middle].text);
    if (order == 0) return levels[middle].index < 0 ? (double)NAN : (double)levels[middle].index;
    if (order < 0) high = middle; else low = middle + 1;
  }
  return *text == 0 ? (double)NAN : -1.0;
}
)";

constexpr std::string_view kStandardise = R"(
static const struct channel {{ double center, scale; }} channel_scalings[] = {0};

static void encode(const float *input, float *out) {{
  for (const struct channel *c = channel_scalings; c < channel_scalings + {1}; ++c) {{
    for (long i = 0; i < {2}; ++i) *out++ = (float)((*input++ - c->center) / c->scale);
  }}
}}
)";

struct Tables {
  std::vector<std::string> features;
  std::vector<double> cuts = {0};  // neither array may be empty
  std::vector<std::string> levels = {"{\"\", 0}"};

  void add(const Feature& feature, const MissingValues& missing) {
    const bool is_category = feature.kind == ColumnKind::category;
    const std::string_view kind = feature.boolean      ? "BOOLEAN"
                                  : !is_category       ? "NUMBER"
                                  : feature.embedded() ? "EMBEDDED"
                                                       : "ONE_HOT";
    const std::vector<double> gap_values = feature.boolean ? std::vector<double>() : missing.values_for(feature.kind);
    const std::vector<std::string> gap_texts =
        is_category ? missing.gap_texts_for(feature) : std::vector<std::string>();
    features.push_back(formatted(
        "{{{}, {:d}, {:d}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}}}", kind, feature.marks_gaps, feature.has_code(),
        is_category ? levels.size() : cuts.size(), is_category ? feature.levels.size() : feature.edges.size(),
        feature.periods.size(), gap_values.size() + gap_texts.size(), literal(feature.gain), literal(feature.fill),
        literal(feature.center), literal(feature.scale), literal(feature.soft_clip), literal(feature.bin_gain)));
    cuts.insert(cuts.end(), feature.edges.begin(), feature.edges.end());
    cuts.insert(cuts.end(), feature.periods.begin(), feature.periods.end());
    cuts.insert(cuts.end(), gap_values.begin(), gap_values.end());
    std::multimap<std::string_view, long> by_bytes;
    for (const std::string& level : feature.levels) by_bytes.emplace(level, std::ssize(by_bytes));
    for (const std::string& text : gap_texts) by_bytes.emplace(text, -1);
    for (const auto& [level, index] : by_bytes) levels.push_back(formatted("{{{}, {}}}", literal(level), index));
  }
};

/// Each statistic's entries start with the one for an unknown key.
std::string statistics_code(const Encoding& encoding) {
  if (encoding.statistics.empty()) return "";
  std::vector<std::string> statistics;
  std::vector<std::string> keys;
  std::vector<float> inputs;
  for (const CategoryStatistic& statistic : encoding.statistics) {
    const std::vector<int>& features = statistic.features;
    statistics.push_back(formatted("{{{}, {}, {}, {}}}", features.front(), features.size() > 1 ? features.back() : -1,
                                   keys.size(), keys.size() + 1 + statistic.keys.size()));
    keys.emplace_back("-1");
    for (const std::int64_t key : statistic.keys) keys.push_back(std::to_string(key));
    std::ranges::copy(statistic.input_table(), std::back_inserter(inputs));
  }
  return formatted(R"(
static const struct statistic {{ long a, b, first, end; }} statistics[] = {};
static const long long keys[] = {};
static const float key_inputs[] = {};
{})",
                   braced(statistics), braced(keys), literals(inputs), kStatistics);
}

}  // namespace

bool has_categories(const Encoding& encoding) {
  return std::ranges::any_of(encoding.features, [](const Feature& feature) {
    return feature.kind == ColumnKind::category || feature.boolean;
  });
}

std::string signal_code(const Encoding& encoding) {
  std::vector<std::string> channels;
  channels.reserve(encoding.channels.size());
  for (const auto& [center, scale] : encoding.channels)
    channels.push_back(formatted("{{{}, {}}}", literal(center), literal(scale)));
  return formatted(kStandardise, braced(channels), channels.size(), encoding.pixel_shape.back());
}

TableBytes table_bytes(const Encoding& encoding) {
  constexpr std::size_t kFeatureDoubles = 6;
  constexpr std::size_t kFeatureRest = 40;
  constexpr std::size_t kStatisticBytes = 32;
  constexpr std::size_t kKeyBytes = sizeof(long long) + sizeof(float) * CategoryStatistic::kWidth;
  constexpr std::size_t kLevelBytes = 16;
  TableBytes bytes{.doubles = sizeof(Channel) * encoding.channels.size()};
  const MissingValues missing(encoding.overrides.missing);
  for (const Feature& feature : encoding.features) {
    bytes.doubles += sizeof(double) * (kFeatureDoubles + feature.edges.size() + feature.periods.size());
    bytes.rest += kFeatureRest;
    for (const std::string& level : feature.levels) bytes.rest += kLevelBytes + level.size() + 1;
    if (feature.kind != ColumnKind::category) continue;
    for (const std::string& gap : missing.gap_texts_for(feature)) bytes.rest += kLevelBytes + gap.size() + 1;
  }
  for (const CategoryStatistic& statistic : encoding.statistics)
    bytes.rest += kStatisticBytes + kKeyBytes * (statistic.keys.size() + 1);
  return bytes;
}

std::string feature_code(const Encoding& encoding, const std::string& prefix) {
  Tables tables;
  const MissingValues missing(encoding.overrides.missing);
  for (const Feature& feature : encoding.features) tables.add(feature, missing);
  std::string code = formatted(
      "{}\n#define LARGEST_INPUT {}\nstatic const struct feature features[] = {};\nstatic const double cuts[] = "
      "{};\n{}",
      kFeatureType, literal(kLargestInput), braced(tables.features), literals(tables.cuts), kEncode);
  code += statistics_code(encoding);
  code += formatted(kEncodeRow, encoding.statistics.empty() ? "" : "  out = encode_statistics(input, out);\n");
  if (!has_categories(encoding)) return code;
  return code + formatted(R"(
static const struct level {{ const char *text; long index; }} levels[] = {};
{}
double {}_category(long column, const char *text) {{
  return column >= 0 && column < {} ? find_level(&features[column], text) : -1.0;
}}
)",
                          braced(tables.levels), kFindLevel, prefix, encoding.features.size());
}

}  // namespace snapfit::c99
