#include "data/table/characters.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/format.hpp"

namespace snapfit::table {
namespace {

using namespace std::string_view_literals;

constexpr char32_t kReplacement = 0xFFFD;

/// Windows-1252's bytes 80 to 9F. Its others are their own code points.
constexpr std::u16string_view kWindowsExtras = u"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";

bool is_surrogate(char32_t point) { return point >= 0xD800 && point < 0xE000; }

bool is_utf8(std::string_view text) {
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  for (std::size_t i = 0; i < text.size();) {
    const auto lead = static_cast<unsigned char>(text[i++]);
    const auto size = static_cast<std::size_t>(std::countl_one(lead));
    if (size == 0) continue;
    if (size == 1 || size > 4 || i + size - 1 > text.size()) return false;
    char32_t point = lead & (0x7FU >> size);
    for (const char follower : text.substr(i, size - 1)) {
      if ((follower & 0xC0) != 0x80) return false;
      point = point << 6 | (follower & 0x3F);
    }
    if (point < kLeast.at(size) || point > 0x10FFFF || is_surrogate(point)) return false;
    i += size - 1;
  }
  return true;
}

}  // namespace

void append_utf8(std::string& text, char32_t point) {
  if (point < 0x80) return text.push_back(static_cast<char>(point));
  if (point > 0x10FFFF || is_surrogate(point)) point = kReplacement;
  const int followers = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>((0xFF80U >> followers) | (point >> (6 * followers))));
  for (int i = followers - 1; i >= 0; --i) text.push_back(static_cast<char>(0x80 | ((point >> (6 * i)) & 0x3F)));
}

bool TextStream::append(std::string& text, std::size_t count) {
  const std::size_t start = text.size();
  text.resize(start + count);
  std::size_t filled = 0;
  for (std::size_t got = 1; got > 0 && filled < count; filled += got) {
    got = source_.read(text.data() + start + filled, count - filled);
  }
  text.resize(start + filled);
  if (form_ == Form::unknown) text.erase(start, detect(std::string_view(text).substr(start)));
  if (form_ != Form::bytes) {
    undecoded_.append(text, start);
    text.resize(start);
    decode_utf16(text);
  }
  return filled == count;
}

/// Sets the form, and returns the size of the mark.
std::size_t TextStream::detect(std::string_view start) {
  if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) {
    fail("{} is in UTF-32: save it as UTF-8", name());
  }
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    form_ = start[0] == '\xFF' ? Form::utf16_little : Form::utf16_big;
    return 2;
  }
  // Without a mark, UTF-16 shows as a zero beside each digit and separator.
  start = start.substr(0, 1024);
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < start.size(); ++i) zeros.at(i % 2) += start[i] == 0 ? 1 : 0;
  const auto shows = [&](std::size_t side) { return zeros.at(side) > start.size() / 8 + 4 * zeros.at(1 - side); };
  form_ = shows(1) ? Form::utf16_little : shows(0) ? Form::utf16_big : Form::bytes;
  return start.starts_with("\xEF\xBB\xBF") ? 3 : 0;
}

void TextStream::decode_utf16(std::string& text) {
  const std::size_t high = form_ == Form::utf16_big ? 0 : 1;
  const auto unit = [&](std::size_t at) -> char32_t {
    return static_cast<unsigned char>(undecoded_[at + high]) << 8 |
           static_cast<unsigned char>(undecoded_[at + 1 - high]);
  };
  std::size_t at = 0;
  for (; at + 2 <= undecoded_.size(); at += 2) {
    char32_t point = unit(at);
    if ((point & 0xFC00) == 0xD800) {
      if (at + 4 > undecoded_.size()) break;
      if ((unit(at + 2) & 0xFC00) == 0xDC00) {
        at += 2;
        point = 0x10000 + ((point & 0x3FF) << 10 | (unit(at) & 0x3FF));
      }
    }
    append_utf8(text, point);
  }
  undecoded_.erase(0, at);
}

std::string as_utf8(std::string text) {
  if (is_utf8(text)) return text;
  std::string converted;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    append_utf8(converted, byte >= 0x80 && byte < 0xA0 ? kWindowsExtras[byte - 0x80] : byte);
  }
  return converted;
}

std::string with_joined_accents(std::string text) {
  struct Accent {
    std::string_view mark;
    std::string_view letters;
    std::u16string_view joined;
  };
  static constexpr std::array<Accent, 8> kAccents = {{
      {"\u0300", "aeiouAEIOU", u"àèìòùÀÈÌÒÙ"},
      {"\u0301", "aeiouycnszAEIOUYCNSZ", u"áéíóúýćńśźÁÉÍÓÚÝĆŃŚŹ"},
      {"\u0302", "aeiouAEIOU", u"âêîôûÂÊÎÔÛ"},
      {"\u0303", "anoANO", u"ãñõÃÑÕ"},
      {"\u0308", "aeiouyAEIOU", u"äëïöüÿÄËÏÖÜ"},
      {"\u030A", "auAU", u"åůÅŮ"},
      {"\u030C", "cenrszCENRSZ", u"čěňřšžČĚŇŘŠŽ"},
      {"\u0327", "csCS", u"çşÇŞ"},
  }};
  if (text.find('\xCC') == std::string::npos) return text;
  std::string joined;
  for (std::string_view rest = text; !rest.empty();) {
    const char letter = rest.front();
    rest.remove_prefix(1);
    const auto* accent = std::ranges::find_if(kAccents, [&](const Accent& one) { return rest.starts_with(one.mark); });
    const std::size_t place = accent == kAccents.end() ? std::string_view::npos : accent->letters.find(letter);
    if (place == std::string_view::npos) {
      joined.push_back(letter);
    } else {
      append_utf8(joined, accent->joined[place]);
      rest.remove_prefix(accent->mark.size());
    }
  }
  return joined;
}

std::string_view trimmed(std::string_view text) {
  const auto is_visible = [](char c) { return c > ' ' && c < '\x7F'; };
  if (text.empty() || (is_visible(text.front()) && is_visible(text.back()))) return text;
  while (take(text, " ") || take(text, "\t") || take(text, "\u00A0") || take(text, "\uFEFF")) {
  }
  while (take_last(text, " ") || take_last(text, "\t") || take_last(text, "\u00A0") || take_last(text, "\0"sv) ||
         take_last(text, "\x1A")) {
  }
  return text;
}

}  // namespace snapfit::table
