#include "train/option_text.hpp"

#include "core/format.hpp"
#include "data/encoding/encoding.hpp"
#include "snapfit/names.hpp"

namespace snapfit {

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

std::vector<std::string_view> comma_separated(std::string_view text) {
  std::vector<std::string_view> pieces;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(') ++depth;
    if (text[i] == ')') --depth;
    if (text[i] != ',' || depth > 0) continue;
    pieces.push_back(trimmed(text.substr(start, i - start)));
    start = i + 1;
  }
  pieces.push_back(trimmed(text.substr(start)));
  return pieces;
}

std::optional<std::string_view> call_arguments(std::string_view text, std::string_view name) {
  if (!text.starts_with(name)) return {};
  text = trimmed(text.substr(name.size()));
  if (!text.starts_with('(') || !text.ends_with(')')) return {};
  return text.substr(1, text.size() - 2);
}

namespace {

/// Reads "1.3", or with the argument's name "p=1.3".
std::optional<float> read_loss_argument(Loss loss, std::string_view text) {
  const std::size_t equals = text.find('=');
  const char* name = traits_of(loss).argument.name;
  const bool named = equals != std::string_view::npos && name != nullptr && trimmed(text.substr(0, equals)) == name;
  const std::optional<float> value = number_in<float>(named ? trimmed(text.substr(equals + 1)) : text);
  if (!value && name != nullptr) fail("{} {} takes one number, not '{}'", "loss"_option, name_of(loss), text);
  return argument_for(loss, value.value_or(0));
}

}  // namespace

void set_loss(TrainOptions& options, std::string_view text) {
  const std::string_view name = trimmed(text.substr(0, text.find('(')));
  const std::optional<std::string_view> arguments = call_arguments(trimmed(text), name);
  const Loss loss = from_name<Loss>(arguments ? name : trimmed(text));
  options.loss = loss;
  options.quantiles.clear();
  options.loss_argument.reset();
  if (!arguments) return;
  if (loss != Loss::quantile) {
    options.loss_argument = read_loss_argument(loss, trimmed(*arguments));
    return;
  }
  for (const std::string_view piece : comma_separated(*arguments)) {
    const std::optional<float> quantile = number_in<float>(piece);
    if (!(quantile > 0 && quantile < 1)) fail("{}: a quantile must be between 0 and 1, not '{}'", "loss"_option, piece);
    options.quantiles.push_back(*quantile);
  }
}

std::optional<std::string> loss_text(const TrainOptions& options) {
  if (!options.loss) return {};
  std::vector<std::string> arguments;
  arguments.reserve(options.quantiles.size() + 1);
  for (const float quantile : options.quantiles) arguments.push_back(formatted("{}", quantile));
  if (options.loss_argument) arguments.push_back(formatted("{}", *options.loss_argument));
  const std::string name(name_of(*options.loss));
  return arguments.empty() ? name : formatted("{}({})", name, join(arguments, ","));
}

Augment parse_augment(std::string_view text) {
  constexpr std::string_view kShift = "shift=";
  Augment augment;
  if (trimmed(text) == "none") return augment;
  for (const std::string_view piece : comma_separated(text)) {
    const std::optional<int> shift = piece.starts_with(kShift) ? number_in<int>(piece.substr(kShift.size())) : -1;
    if (piece == "flip" || piece == "flip=alternate") {
      augment.flip = true;
      augment.alternate = piece != "flip";
    } else if (piece == "reflect") {
      augment.reflect = true;
    } else if (shift >= 0) {
      augment.shift = *shift;
    } else {
      fail("{} takes flip or flip=alternate, shift=PIXELS and reflect, or none, not '{}'", "augment"_option, piece);
    }
  }
  if (augment.reflect && augment.shift == 0)
    fail("{}: reflect is for shifts, so it needs shift=PIXELS", "augment"_option);
  return augment;
}

}  // namespace snapfit
