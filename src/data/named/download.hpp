// Fetching a file. libcurl is loaded on first use, so the program starts without it.
#pragma once

#include <string>
#include <string_view>

namespace snapfit {

/// The whole body, after any redirects. Throws FileError with the address and the cause.
std::string download(const std::string& url);

/// In lower-case hexadecimal.
std::string sha256_of(std::string_view content);

}  // namespace snapfit
