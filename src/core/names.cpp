#include "snapfit/names.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "core/loss.hpp"
#include "core/optimizer.hpp"

namespace snapfit {
namespace {

/// The names are in the order of the enumerators.
struct Vocabulary {
  std::string_view subject;
  std::vector<std::string> names;
};

template <class All, class Name>
std::vector<std::string> defined_names(Name name) {
  std::vector<std::string> names(All::kCount);
  All::for_each([&](auto definition) { names.at(static_cast<std::size_t>(definition.kKind)) = name(definition); });
  return names;
}

Vocabulary vocabulary_for(Activation) {
  return {"activation", defined_names<activations::All>([](auto definition) { return definition.traits().name; })};
}
Vocabulary vocabulary_for(Loss) {
  return {"loss", defined_names<losses::All>([](auto definition) { return definition.traits().name; })};
}
Vocabulary vocabulary_for(Task) { return {"task", {"classification", "multilabel", "regression"}}; }
Vocabulary vocabulary_for(Optimizer) {
  return {"optimizer", defined_names<optimizers::All>([](auto definition) { return definition.kName; })};
}
Vocabulary vocabulary_for(Schedule) { return {"schedule", {"constant", "cosine", "linear"}}; }
Vocabulary vocabulary_for(Init) { return {"initialisation", {"he", "xavier", "torch", "identity"}}; }
Vocabulary vocabulary_for(Tta) { return {"set of views", {"none", "flip", "shift", "both"}}; }
Vocabulary vocabulary_for(Device) { return {"device", {"auto", "cpu", "cuda"}}; }
Vocabulary vocabulary_for(Precision) { return {"precision", {"auto", "fp32", "tf32", "bf16", "fp16"}}; }

template <class Kind>
const Vocabulary& vocabulary() {
  static const Vocabulary words = vocabulary_for(Kind{});
  return words;
}

}  // namespace

template <class Kind>
std::string_view name_of(Kind kind) {
  return vocabulary<Kind>().names.at(static_cast<std::size_t>(kind));
}

template <class Kind>
std::vector<std::string> all_names() {
  return vocabulary<Kind>().names;
}

template <class Kind>
Kind from_name(std::string_view name) {
  const auto& [subject, names] = vocabulary<Kind>();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) fail("unknown {} '{}': choose from {}", subject, name, join(names));
  return static_cast<Kind>(found - names.begin());
}

#define SNAPFIT_NAMED(Kind)                            \
  template std::string_view name_of(Kind);             \
  template std::vector<std::string> all_names<Kind>(); \
  template Kind from_name(std::string_view)

SNAPFIT_NAMED(Activation);
SNAPFIT_NAMED(Loss);
SNAPFIT_NAMED(Task);
SNAPFIT_NAMED(Optimizer);
SNAPFIT_NAMED(Schedule);
SNAPFIT_NAMED(Init);
SNAPFIT_NAMED(Tta);
SNAPFIT_NAMED(Device);
SNAPFIT_NAMED(Precision);

}  // namespace snapfit
