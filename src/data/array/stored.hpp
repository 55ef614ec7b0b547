// Arrays as IDX and NPY files hold them.
#pragma once

#include <string>
#include <vector>

#include "data/file.hpp"
#include "snapfit/dataset.hpp"

namespace snapfit {

enum class ValueKind { boolean, unsigned_integer, signed_integer, real, bytes_text, unicode_text };

struct StoredArray {
  std::string name;  ///< The file's, for messages.
  ValueKind kind = ValueKind::unsigned_integer;
  std::size_t value_bytes = 1;
  bool big_endian = false;
  bool column_major = false;
  std::vector<std::size_t> sizes;  ///< The rows, and then a row's sizes.
  Bytes values;
};

StoredArray read_idx(FileReader& file);
StoredArray read_npy(FileReader& file);
/// Either of those, or an InputError that says what the file looks like instead.
StoredArray read_array(FileReader& file);

/// For those readers: checks the header's claim against the limits and the file, and fills `values`.
void read_values(StoredArray& array, FileReader& file, std::size_t header_bytes);

/// Unsigned bytes stay bytes; other types become the narrower of f32 and f64 that holds them. Values
/// that need no change are shared with the file. Rows keep the file's sizes, or {1} if it has none.
Array to_array(const StoredArray& array);

/// A column for each value of a row: numbers, or categories if the array holds text.
std::vector<Column> to_targets(const StoredArray& array);

}  // namespace snapfit
