// The arithmetic before and after a model's network, as data from which a tensor library can rebuild it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "snapfit/model.hpp"

namespace snapfit {

/// How a column's number becomes its x. A date is days since 1970, on the clock of training.
struct ColumnFormula {
  std::string name;
  std::vector<double> missing{};  ///< These are gaps, as NaN is.
  double fill = 0;                ///< The x of a gap.
  /// For categories, which are numbers: x is 1 + the index here, or 0 for any other.
  std::vector<double> categories{};
  bool categorical = false;
};

enum class InputKind {
  scaled,  ///< z = (x - a) / b, kept within `Formulas::largest_input` of 0, and then z / sqrt(1 + c z^2).
  bin,     ///< 2 (x - a) / (b - a) - 1, kept within 1 of 0. At x = b, only a bin with c = 1 still has its slope.
  wave,    ///< sin(2 pi x / a + b).
  equals,  ///< 1 if x = a, and otherwise 0.
  gap,     ///< 1 for a gap, and otherwise 0.
  rank,    ///< How many of the keys of `Formulas::lookups[a]` lie below x.
  lookup,  ///< The value that `Formulas::lookups[a]` has for the key x c + y, where y is the x of column b.
};

/// One input of the network: `gain` times a function of one column.
struct InputFormula {
  InputKind kind = InputKind::scaled;
  int column = 0;
  double a = 0;
  double b = 1;
  double c = 0;
  double gain = 1;
};

struct Lookup {
  std::vector<double> keys{};    ///< Rising.
  std::vector<double> values{};  ///< For any other key, and then for each of them.
};

/// Which images are divided by 255.
enum class Division {
  none,
  all,
  bytes,  ///< Those of whole numbers from 0 to 255, with one above 1.
  typed,  ///< Those whose type is the byte.
};

/// How a member's outputs z become its values.
enum class OutputKind {
  scaled,   ///< center + scale * z, or with exp(rate * z) where the rate is not 0.
  softmax,  ///< The rest are probabilities.
  sigmoid,  ///< For classes, several are then divided by their sum, and a lone p gives 1 - p and p.
  clipped,  ///< z, kept from `least_probability` to `most_probability`, and then as for a sigmoid.
};

/// It multiplies a row's values by exp(x - center). A row with a gap there has no prediction.
struct OffsetFormula {
  int column = 0;
  double center = 0;
};

/// An image as the network sees it once. A member's outputs z are the weighted sum of those for each view.
struct ImageView {
  std::vector<int> sources{};  ///< For each pixel of a channel, the one that it shows.
  float weight = 1;
};

/// A prediction is the mean of the members' values.
struct Formulas {
  std::vector<ColumnFormula> columns{};  ///< Empty for images and signals.
  std::vector<InputFormula> inputs{};
  double largest_input = 0;
  Division division = Division::none;
  bool channels_last = false;  ///< As the training images came. The network takes channels first.

  Shape input{};
  Network network{};  ///< Without a last layer that is part of the loss.

  OutputKind output = OutputKind::scaled;
  std::vector<double> centers{};
  std::vector<double> scales{};
  std::vector<double> rates{};
  std::optional<OffsetFormula> offset{};
  double least_probability = 0;
  double most_probability = 1;
  std::vector<Lookup> lookups{};

  /// For signals: a channel's x becomes (x - center) / scale.
  std::vector<double> channel_centers{};
  std::vector<double> channel_scales{};

  std::vector<ImageView> views{};  ///< Empty if the network sees only the row as it is.
};

/// Throws InputError, naming the columns, if the model reads categories that are not numbers.
Formulas formulas_of(const Model& model);

}  // namespace snapfit
