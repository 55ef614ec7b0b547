// The numbers in one layer's brackets.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace snapfit {

/// Hands them out by position or by name. One with no `usual` value must be given.
class Arguments {
 public:
  void add(std::string_view name, double value) { given_.push_back({name, value}); }

  double number(std::string_view name, std::optional<double> usual = {});
  int integer(std::string_view name, std::optional<double> usual = {});
  /// These two are given only by name.
  double option(std::string_view name, double usual);
  bool flag(std::string_view name, bool usual);

  [[nodiscard]] bool empty() const { return given_.empty(); }
  void require_all_used() const;

 private:
  struct Argument {
    std::string_view name;
    double value;
  };
  std::vector<Argument> given_;
};

/// Returns `value` if it is from `least` to `most`, and otherwise throws InputError about `what`.
int checked_argument(int value, std::string_view what, int least, int most);

/// Such as ",stride=2", or nothing for the usual value.
std::string named_argument(std::string_view name, int value, int usual);

}  // namespace snapfit
