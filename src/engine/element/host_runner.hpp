// The memory of a runner on the host.
#pragma once

#include <cstring>
#include <vector>

#include "engine/element/runner.hpp"

namespace snapfit::element {

class HostRunner : public Runner {
 public:
  void* allocate(std::size_t bytes) final { return memory_.emplace_back(bytes).data(); }
  void upload(void* destination, const void* host, std::size_t bytes) final { copy(destination, host, bytes); }
  void download(void* host, const void* source, std::size_t bytes) final { copy(host, source, bytes); }
  void copy(void* destination, const void* source, std::size_t bytes) final {
    if (bytes > 0) std::memcpy(destination, source, bytes);
  }

 private:
  std::vector<std::vector<std::byte>> memory_;
};

}  // namespace snapfit::element
