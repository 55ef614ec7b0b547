// The safetensors format: a JSON header, then the tensors' bytes.
#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "snapfit/kinds.hpp"

namespace snapfit {

/// It borrows its bytes, which need not be aligned.
struct Tensor {
  ElementType type = ElementType::f32;  ///< f32 or f64.
  std::vector<std::size_t> shape;
  std::string_view bytes;
};

template <class T>
inline constexpr ElementType kTensorType = std::is_same_v<T, double> ? ElementType::f64 : ElementType::f32;

template <class T>
Tensor tensor_of(std::span<const T> values, std::vector<std::size_t> shape) {
  return {kTensorType<T>, std::move(shape), {reinterpret_cast<const char*>(values.data()), values.size_bytes()}};
}

template <class T>
Tensor tensor_of(const std::vector<T>& values) {
  return tensor_of<T>(values, {values.size()});
}

/// The accessors throw InputError if the file lacks what is asked for.
struct TensorFile {
  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;

  [[nodiscard]] const std::string& text(const std::string& key) const;
  /// A metadata value that is a whole number.
  [[nodiscard]] std::size_t count(const std::string& key) const;
  [[nodiscard]] const Tensor& tensor(const std::string& name, ElementType type) const;

  template <class T>
  [[nodiscard]] std::vector<T> values(const std::string& name) const {
    const std::string_view bytes = tensor(name, kTensorType<T>).bytes;
    std::vector<T> copy(bytes.size() / sizeof(T));
    if (!copy.empty()) std::memcpy(copy.data(), bytes.data(), bytes.size());
    return copy;
  }
};

/// Equal content gives equal bytes.
std::string write_safetensors(const TensorFile& file);

/// The tensors borrow from `bytes`. Throws InputError unless they cover the data exactly.
/// `check_metadata` sees the file before its tensors are read, so that its objection comes first.
TensorFile read_safetensors(std::string_view bytes, const std::function<void(const TensorFile&)>& check_metadata = {});

/// A JSON list, for a metadata value.
std::string list_text(const std::vector<std::string>& items);

}  // namespace snapfit
