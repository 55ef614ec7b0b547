#include "store/sealed.hpp"

#include <libdeflate.h>
#include <algorithm>
#include <filesystem>

#include "core/format.hpp"
#include "data/file.hpp"

namespace snapfit {
namespace {

std::string format_name(std::string_view kind) { return formatted("snapfit {}", kind); }

/// It goes by names, not by places in the file, so that another library may write the file again.
std::string checksum_of(const TensorFile& file) {
  Checksum sum;
  for (const auto& [key, value] : file.metadata) {
    if (key == "checksum") continue;
    sum.add(key);
    sum.add(value);
  }
  for (const auto& [name, tensor] : file.tensors) {
    sum.add(name);
    sum.add(tensor.bytes);
  }
  return sum.text();
}

/// A file of another program or a newer version may have tensors that would look like damage.
void check_origin(const TensorFile& file) {
  const auto format = file.metadata.find("format");
  if (format == file.metadata.end() || !format->second.starts_with(format_name(""))) {
    fail("it is a safetensors file, but snapfit did not write it");
  }
  const std::size_t version = file.count("format_version");
  if (version > kFormatVersion) {
    fail("its format version {} is newer than this snapfit reads ({}); upgrade snapfit", version, kFormatVersion);
  }
}

void check_seal(std::string_view kind, const TensorFile& file) {
  if (file.text("checksum") != checksum_of(file)) fail("it is damaged: its content does not match its checksum");
  if (const std::string& format = file.text("format"); format != format_name(kind))
    fail("it is a {}", format.substr(0, 40));
}

}  // namespace

void Checksum::add(std::string_view bytes) {
  if (!bytes.empty()) value_ = libdeflate_crc32(value_, bytes.data(), bytes.size());
}

std::string Checksum::text() const { return formatted("crc32:{:08x}", value_); }

std::string seal(std::string_view kind, TensorFile file, std::size_t version) {
  file.metadata["format"] = format_name(kind);
  file.metadata["format_version"] = std::to_string(version);
  file.metadata["checksum"] = checksum_of(file);
  return write_safetensors(file);
}

bool claims_kind(std::string_view kind, std::string_view bytes) {
  bool claims = false;
  try {
    read_safetensors(bytes, [&](const TensorFile& file) { claims = file.text("format") == format_name(kind); });
    return claims;
  } catch (const InputError&) {
    return claims;
  }
}

std::optional<std::map<std::string, std::string>> metadata_of(const std::string& path) {
  std::optional<std::map<std::string, std::string>> metadata;
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return metadata;
  try {
    read_safetensors(read_bytes(path).view(), [&](const TensorFile& file) { metadata = file.metadata; });
    return metadata;
  } catch (const InputError&) {
    return metadata;
  }
}

std::size_t format_version_of(const std::string& path) {
  const auto metadata = metadata_of(path);
  return metadata && metadata->contains("format_version") && metadata->at("format_version") == "1" ? 1 : kFormatVersion;
}

void unseal(std::string_view kind, const std::string& source, std::string_view bytes,
            const std::function<void(const TensorFile&)>& read) {
  try {
    const TensorFile file = read_safetensors(bytes, check_origin);
    check_seal(kind, file);
    read(file);
  } catch (const InputError& cause) {
    fail("cannot read {} as a {}: {}", source, kind, cause_of(cause));
  }
}

}  // namespace snapfit
