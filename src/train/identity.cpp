#include "train/identity.hpp"

#include <algorithm>
#include <map>

#include "core/format.hpp"
#include "store/sealed.hpp"
#include "train/options/option.hpp"

namespace snapfit {
namespace {

constexpr std::string_view kPrefix = "run.";

void add_column(const Column& column, Checksum& sum) {
  sum.add(column.name);
  sum.add(column.numbers.to_vector());
  sum.add(column.codes.to_vector());
  for (const std::string& level : column.levels) sum.add({level.c_str(), level.size() + 1});
}

std::string fingerprint(const Dataset& data) {
  Checksum sum;
  const Array& array = data.array;
  const std::size_t element = array.type == ElementType::u8 ? 1 : array.type == ElementType::f32 ? 4 : 8;
  sum.add({static_cast<const char*>(array.data.get()), array.rows * array.width() * element});
  sum.add(array.shape);
  for (const Column& column : data.columns) add_column(column, sum);
  for (const Column& column : data.targets) add_column(column, sum);
  if (data.groups) add_column(*data.groups, sum);
  sum.add(data.weights);
  return formatted("{} rows with {}", data.rows(), sum.text());
}

std::string brief(const std::string& value) {
  constexpr std::size_t kLongest = 80;
  if (value.empty()) return "none";
  return value.size() > kLongest ? value.substr(0, kLongest) + "..." : value;
}

}  // namespace

NamedValues identify_data(const Dataset& data, const TrainOptions& options) {
  NamedValues identity = {{"data", fingerprint(data)}};
  TrainOptions listed = options;
  // Validation rows take the place of a share, and a folder depends on the order.
  if (options.validation_data != nullptr) listed.validation_fraction = 0;
  for (auto& [name, text] : describe_problem(listed)) {
    if (name == "validation" && options.validation_data != nullptr) text = fingerprint(*options.validation_data);
    // Files hold "quantile(0.1,0.9)" as "quantile 0.1 0.9".
    std::erase(text, ')');
    std::ranges::replace_if(text, [](char letter) { return letter == '(' || letter == ','; }, ' ');
    identity.emplace_back(name, text);
  }
  return identity;
}

std::optional<bool> identity_has(const std::string& path, std::string_view name) {
  const auto metadata = metadata_of(path);
  return metadata ? std::optional(metadata->contains(formatted("{}{}", kPrefix, name))) : std::nullopt;
}

std::optional<std::string> identity_value(const std::string& path, std::string_view name) {
  auto metadata = metadata_of(path);
  return metadata ? std::optional((*metadata)[formatted("{}{}", kPrefix, name)]) : std::nullopt;
}

void write_identity(const NamedValues& identity, TensorFile& file) {
  for (const auto& [name, value] : identity) file.metadata[std::string(kPrefix) + name] = value;
}

std::string differences(const NamedValues& identity, const TensorFile& file) {
  std::map<std::string, std::pair<std::string, std::string>> both;
  for (const auto& [key, value] : file.metadata) {
    if (key.starts_with(kPrefix)) both[key.substr(kPrefix.size())].first = value;
  }
  for (const auto& [name, value] : identity) both[name].second = value;
  std::vector<std::string> found;
  for (const auto& [name, values] : both) {
    const auto& [there, here] = values;
    if (there == here || name == kEverythingElse) continue;
    const std::string subject = find_option(name) != nullptr ? mark_option(name) : name;
    found.push_back(formatted("{} ({} there, {} here)", subject, brief(there), brief(here)));
  }
  const auto& [there, here] = both[std::string(kEverythingElse)];
  if (found.empty() && there != here) return std::string(kEverythingElse);
  return join(found, "; ");
}

}  // namespace snapfit
