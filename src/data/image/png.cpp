#include <png.h>

#include <new>

#include "core/format.hpp"
#include "data/image/image.hpp"

namespace snapfit {
namespace {

/// libpng expects its error handler not to return, so that handler throws.
class PngReader {
 public:
  PngReader(std::string_view content, const std::string& name)
      : unread_(content),
        name_(name),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Scan read(const ShapeCheck& check) {
    if (info_ == nullptr) throw std::bad_alloc();
    constexpr std::size_t kBestDeflateRatio = 1032;
    const std::size_t most_bits = unread_.size() * kBestDeflateRatio * 8;
    png_set_read_fn(png_, this, on_read);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Text and colour profiles are of no use here, and are compressed, so they could be made huge.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png_, info_);

    Scan scan{.width = static_cast<int>(png_get_image_width(png_, info_)),
              .height = static_cast<int>(png_get_image_height(png_, info_)),
              .exif = exif()};
    scan.check_size(name_, most_bits / png_get_bit_depth(png_, info_) / png_get_channels(png_, info_));
    png_set_expand(png_);
    png_set_scale_16(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    scan.channels = png_get_channels(png_, info_);
    if (check) check({scan.colours(), scan.height, scan.width});
    scan.allocate();
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < scan.height; ++y) png_read_row(png_, scan.row(y), nullptr);
    }
    return scan;
  }

 private:
  [[noreturn]] static void on_error(png_structp png, png_const_charp message) {
    fail("{}: the PNG image is damaged: {}", static_cast<PngReader*>(png_get_error_ptr(png))->name_, message);
  }

  static void on_read(png_structp png, png_bytep to, std::size_t count) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "it is cut short");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(to), count));
  }

  std::string exif() {
    png_uint_32 size = 0;
    png_bytep bytes = nullptr;
    return png_get_eXIf_1(png_, info_, &size, &bytes) != 0 ? std::string(bytes, bytes + size) : std::string();
  }

  std::string_view unread_;
  const std::string& name_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

Scan decode_png(std::string_view content, const std::string& name, const ShapeCheck& check) {
  return PngReader(content, name).read(check);
}

}  // namespace snapfit
