// Unpacking gzip, within the limits.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/file.hpp"

struct z_stream_s;

namespace snapfit {

inline bool is_gzip(std::string_view head) { return head.starts_with("\x1f\x8b"); }

/// The quick way, for one whole member whose trailer states a modest size. For anything else it
/// returns nothing, and `GzipStream` reads the file or says what is wrong with it.
std::optional<Bytes> gunzip_at_once(std::string_view packed);

/// Unpacks any number of members, a piece at a time.
class GzipStream {
 public:
  /// `source` fills a buffer with packed bytes and returns their count, 0 at the end.
  GzipStream(std::string name, std::function<std::size_t(std::span<char>)> source);
  GzipStream(const GzipStream&) = delete;
  GzipStream& operator=(const GzipStream&) = delete;
  ~GzipStream();

  /// Fills some of `chunk`. Returns 0 only at the end.
  std::size_t read(std::span<char> chunk);
  /// Whether it has unpacked more than `bytes`, at a ratio past the limit.
  [[nodiscard]] bool swells_beyond(std::size_t bytes) const;

 private:
  bool has_input();
  bool start_member();
  void check_size() const;

  std::string name_;
  std::function<std::size_t(std::span<char>)> source_;
  std::unique_ptr<z_stream_s> stream_;
  std::vector<char> input_;
  std::size_t packed_ = 0;
  std::size_t unpacked_ = 0;
  bool in_member_ = false;
};

}  // namespace snapfit
