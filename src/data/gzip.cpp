#include "data/gzip.hpp"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <new>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/byte_order.hpp"
#include "data/pages.hpp"

namespace snapfit {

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

GzipStream::GzipStream(std::string name, std::function<std::size_t(std::span<char>)> source)
    : name_(std::move(name)), source_(std::move(source)), stream_(std::make_unique<z_stream>()), input_(1 << 16) {
  constexpr int kGzipOnly = 16;
  if (inflateInit2(stream_.get(), MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
}

GzipStream::~GzipStream() { inflateEnd(stream_.get()); }

std::size_t GzipStream::read(std::span<char> chunk) {
  const auto room = static_cast<uInt>(std::min<std::size_t>(chunk.size(), 1 << 20));
  stream_->next_out = reinterpret_cast<Bytef*>(chunk.data());
  stream_->avail_out = room;
  while (room > 0 && stream_->avail_out == room && (in_member_ || start_member())) {
    if (!has_input()) fail("{}: the gzip data is cut short after {}", name_, bytes_text(packed_));
    const int status = inflate(stream_.get(), Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      fail("{}: the gzip data is damaged near byte {} ({})", name_, packed_ - stream_->avail_in,
           stream_->msg != nullptr ? stream_->msg : zError(status));
    }
    in_member_ = status == Z_OK;
  }
  unpacked_ += room - stream_->avail_out;
  check_size();
  return room - stream_->avail_out;
}

bool GzipStream::swells_beyond(std::size_t bytes) const {
  return unpacked_ > bytes && unpacked_ / limits::kUnpackedRatio > packed_ - stream_->avail_in;
}

bool GzipStream::has_input() {
  if (stream_->avail_in == 0) {
    stream_->next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_->avail_in = static_cast<uInt>(source_(input_));
    packed_ += stream_->avail_in;
  }
  return stream_->avail_in > 0;
}

/// Skips the zeros that tape-era tools pad with.
bool GzipStream::start_member() {
  for (; has_input(); ++stream_->next_in, --stream_->avail_in) {
    if (*stream_->next_in != 0) return inflateReset(stream_.get()) == Z_OK;
  }
  return false;
}

void GzipStream::check_size() const {
  if (unpacked_ > limits::kUnpackedBytes) {
    fail("{} unpacks to more than the limit of {}; unpack it first", name_, bytes_text(limits::kUnpackedBytes));
  }
  if (swells_beyond(limits::kUnpackedFreelyBytes)) {
    fail("{} unpacks to more than {} times its size, past the limit; if it is real data, unpack it first", name_,
         limits::kUnpackedRatio);
  }
}

}  // namespace snapfit
