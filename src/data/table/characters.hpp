// Getting from a file's bytes to UTF-8.
#pragma once

#include <string>
#include <string_view>

#include "data/table/read.hpp"

namespace snapfit::table {

/// A source's text without its byte order mark, and with UTF-16 turned into UTF-8. Other bytes pass
/// as they are: Windows-1252 shares ASCII's separators and digits, so `as_utf8` sees only words.
class TextStream {
 public:
  explicit TextStream(TextSource source) : source_(std::move(source)) {}

  /// Reads `count` more bytes of the source onto the end of `text`. False if it has no more after them.
  bool append(std::string& text, std::size_t count);
  [[nodiscard]] const std::string& name() const { return source_.name; }

 private:
  enum class Form { unknown, bytes, utf16_little, utf16_big };

  std::size_t detect(std::string_view start);
  void decode_utf16(std::string& text);

  TextSource source_;
  Form form_ = Form::unknown;
  std::string undecoded_;
};

/// `text` if it is valid UTF-8, and otherwise read as Windows-1252.
std::string as_utf8(std::string text);

/// Joins Western letters with the separate accents that macOS puts after them.
std::string with_joined_accents(std::string text);

/// Without spaces, tabs, no-break spaces and NUL padding at either end.
std::string_view trimmed(std::string_view text);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Removes `prefix` from `text` if it is there.
inline bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

inline bool take_last(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

/// What is no character becomes the replacement character.
void append_utf8(std::string& text, char32_t point);

}  // namespace snapfit::table
