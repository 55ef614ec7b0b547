// Unpacking gzip, within the limits.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/file.hpp"

namespace snapfit {

inline bool is_gzip(std::string_view head) { return head.starts_with("\x1f\x8b"); }

/// The quick way, for one whole member whose trailer states a modest size. For anything else it
/// returns nothing, and `GzipStream` reads the file or says what is wrong with it.
std::optional<Bytes> gunzip_at_once(std::string_view packed);

/// Unpacks any number of members, a piece at a time. Where the content swells at a ratio past the limit,
/// it looks ahead, so that a bomb is refused before its content is parsed, at many times the cost.
class GzipStream {
 public:
  /// `source` fills a buffer with packed bytes and returns their count, 0 at the end.
  GzipStream(std::string name, std::function<std::size_t(std::span<char>)> source);
  GzipStream(const GzipStream&) = delete;
  GzipStream& operator=(const GzipStream&) = delete;
  ~GzipStream();

  /// Fills some of `chunk`. Returns 0 only at the end.
  std::size_t read(std::span<char> chunk);

 private:
  class Inflater;

  /// A place in the stream.
  struct Counts {
    std::size_t packed = 0;
    std::size_t unpacked = 0;

    [[nodiscard]] bool swells_since(const Counts& start) const;
  };

  std::string_view piece(std::size_t index);
  Counts scout();

  std::function<std::size_t(std::span<char>)> source_;
  std::deque<std::vector<char>> pieces_;  ///< Packed bytes: those being unpacked, and any that were scouted.
  std::unique_ptr<Inflater> inflater_;
  Counts reviewed_;  ///< Up to here there is no need to scout.
};

}  // namespace snapfit
