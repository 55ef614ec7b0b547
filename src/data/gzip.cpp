#include "data/gzip.hpp"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <new>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/byte_order.hpp"
#include "data/pages.hpp"

namespace snapfit {
namespace {

constexpr std::size_t kPieceBytes = 1 << 16;
constexpr std::size_t kMostScoutedPieces = 256;
/// The ratio is reviewed each time that this much has been unpacked.
constexpr std::size_t kStretchBytes = 1 << 20;

}  // namespace

std::optional<Bytes> gunzip_at_once(std::string_view packed) {
  constexpr std::size_t kSizeBytes = 4;
  if (packed.size() < kSizeBytes) return std::nullopt;
  const std::size_t size = unsigned_from(packed.substr(packed.size() - kSizeBytes), std::endian::little);
  if (size > std::max(limits::kUnpackedFreelyBytes, 4 * packed.size())) return std::nullopt;
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  Pages content(size);
  std::size_t used = 0;
  const auto result = libdeflate_gzip_decompress_ex(decompressor.get(), packed.data(), packed.size(), content.data(),
                                                    size, &used, nullptr);
  if (result != LIBDEFLATE_SUCCESS || used != packed.size()) return std::nullopt;
  return content.finish(size);
}

bool GzipStream::Counts::swells_since(const Counts& start) const {
  return (unpacked - start.unpacked) / limits::kUnpackedRatio > packed - start.packed;
}

/// zlib's state and the limits. A copy goes on from the same place.
class GzipStream::Inflater {
 public:
  explicit Inflater(std::string name) : name_(std::move(name)) {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater& other)
      : name_(other.name_), given_(other.given_), unpacked_(other.unpacked_), in_member_(other.in_member_) {
    if (inflateCopy(&stream_, const_cast<z_stream*>(&other.stream_)) != Z_OK) throw std::bad_alloc();
  }
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  [[nodiscard]] Counts counts() const { return {given_ - stream_.avail_in, unpacked_}; }

  [[nodiscard]] bool needs_input() const { return stream_.avail_in == 0; }

  /// `packed` must last until more is needed. If it is empty the stream has ended, and the result is false.
  bool give(std::string_view packed) {
    if (packed.empty() && in_member_) fail("{}: the gzip data is cut short after {}", name_, bytes_text(given_));
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = static_cast<uInt>(packed.size());
    given_ += packed.size();
    return !packed.empty();
  }

  /// Returns the count, which is 0 for input that holds no content.
  std::size_t unpack(std::span<char> chunk) {
    if (!in_member_ && !start_member()) return 0;
    const auto room = static_cast<uInt>(std::min(chunk.size(), kStretchBytes));
    stream_.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream_.avail_out = room;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      fail("{}: the gzip data is damaged near byte {} ({})", name_, counts().packed,
           stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    in_member_ = status == Z_OK;
    unpacked_ += room - stream_.avail_out;
    check_size();
    return room - stream_.avail_out;
  }

 private:
  /// Skips the zeros that tape-era tools pad with.
  bool start_member() {
    for (; stream_.avail_in > 0; ++stream_.next_in, --stream_.avail_in) {
      if (*stream_.next_in != 0) return inflateReset(&stream_) == Z_OK;
    }
    return false;
  }

  void check_size() const {
    if (unpacked_ > limits::kUnpackedBytes) {
      fail("{} unpacks to more than the limit of {}; unpack it first", name_, bytes_text(limits::kUnpackedBytes));
    }
    if (unpacked_ > limits::kUnpackedFreelyBytes && counts().swells_since({})) {
      fail("{} unpacks to more than {} times its size, past the limit; if it is real data, unpack it first", name_,
           limits::kUnpackedRatio);
    }
  }

  std::string name_;
  z_stream stream_{};
  std::size_t given_ = 0;
  std::size_t unpacked_ = 0;
  bool in_member_ = false;
};

GzipStream::GzipStream(std::string name, std::function<std::size_t(std::span<char>)> source)
    : source_(std::move(source)), pieces_(1), inflater_(std::make_unique<Inflater>(std::move(name))) {}

GzipStream::~GzipStream() = default;

std::size_t GzipStream::read(std::span<char> chunk) {
  if (const Counts now = inflater_->counts(); now.unpacked >= reviewed_.unpacked + kStretchBytes) {
    reviewed_ = now.swells_since(reviewed_) ? scout() : now;
  }
  std::size_t count = 0;
  while (count == 0 && !chunk.empty()) {
    if (inflater_->needs_input()) {
      pieces_.pop_front();
      if (!inflater_->give(piece(0))) break;
    }
    count = inflater_->unpack(chunk);
  }
  return count;
}

std::string_view GzipStream::piece(std::size_t index) {
  if (index == pieces_.size()) {
    std::vector<char>& fresh = pieces_.emplace_back(kPieceBytes);
    fresh.resize(source_(fresh));
  }
  return {pieces_[index].data(), pieces_[index].size()};
}

/// Unpacks into nothing for as long as the swelling lasts, and returns how far that was. It can fail
/// only where reading on would. It keeps the packed bytes, so it works on a pipe.
GzipStream::Counts GzipStream::scout() {
  Inflater ahead(*inflater_);
  std::vector<char> discarded(kStretchBytes / 4);
  std::size_t index = 0;
  while (index < kMostScoutedPieces && (ahead.counts().swells_since(reviewed_) || ahead.counts().swells_since({}))) {
    if (ahead.needs_input() && !ahead.give(piece(++index))) break;
    ahead.unpack(discarded);
  }
  return ahead.counts();
}

}  // namespace snapfit
