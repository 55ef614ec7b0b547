#include <array>
#include <cstdio>  // jpeglib.h needs it first.

#include <jerror.h>
#include <jpeglib.h>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/image/image.hpp"

namespace snapfit {
namespace {

/// Adobe's files, which nearly all four-channel ones are, store each ink inverted.
void inks_to_rgb(Scan& scan) {
  const std::size_t count = scan.pixels.size() / 4;
  for (std::size_t i = 0; i < count; ++i) {
    const int black = scan.pixels[4 * i + 3];
    for (int c = 0; c < 3; ++c)
      scan.pixels[3 * i + c] = static_cast<std::uint8_t>((scan.pixels[4 * i + c] * black + 127) / 255);
  }
  scan.channels = 3;
  scan.allocate();
}

/// libjpeg expects its error handler not to return, so that handler throws.
class JpegReader {
 public:
  explicit JpegReader(const std::string& name) : name_(name) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  Scan read(std::string_view content, const ShapeCheck& check) {
    constexpr std::size_t kMostPixelsPerByte = 8 * DCTSIZE2;  // A block takes at least one bit.
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(content.data()), content.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&jpeg_, TRUE);
    Scan scan{
        .width = static_cast<int>(jpeg_.image_width), .height = static_cast<int>(jpeg_.image_height), .exif = exif()};
    scan.check_size(name_, content.size() * kMostPixelsPerByte);
    if (jpeg_.out_color_space == JCS_UNKNOWN) fail("{}: the JPEG image has an unknown colour space", name_);

    jpeg_calc_output_dimensions(&jpeg_);
    scan.channels = jpeg_.output_components;
    if (check) check({scan.colours(), scan.height, scan.width});
    jpeg_start_decompress(&jpeg_);
    scan.allocate();
    for (int y = 0; y < scan.height; ++y) {
      JSAMPROW row = scan.row(y);
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    if (jpeg_.out_color_space == JCS_CMYK) inks_to_rgb(scan);
    return scan;
  }

 private:
  static JpegReader& reader(j_common_ptr jpeg) { return *static_cast<JpegReader*>(jpeg->client_data); }

  [[noreturn]] static void on_error(j_common_ptr jpeg) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    jpeg->err->format_message(jpeg, message.data());
    fail("{}: the JPEG image is damaged: {}", reader(jpeg).name_, message.data());
  }

  /// After most warnings libjpeg goes on with grey for the lost pixels. These few lose nothing.
  static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                          code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) on_error(jpeg);
  }

  static void on_progress(j_common_ptr jpeg) {
    if (reader(jpeg).jpeg_.input_scan_number <= limits::kJpegScans) return;
    fail("{}: the JPEG image has more than the limit of {} scans", reader(jpeg).name_, limits::kJpegScans);
  }

  [[nodiscard]] std::string exif() const {
    constexpr std::string_view kPrefix("Exif\0\0", 6);
    for (const jpeg_marker_struct* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view content(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (content.starts_with(kPrefix)) return std::string(content.substr(kPrefix.size()));
    }
    return {};
  }

  const std::string& name_;
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = on_progress};
  jpeg_decompress_struct jpeg_{};
};

}  // namespace

Scan decode_jpeg(std::string_view content, const std::string& name, const ShapeCheck& check) {
  return JpegReader(name).read(content, check);
}

}  // namespace snapfit
