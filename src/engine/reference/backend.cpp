#include "engine/reference/backend.hpp"

#include <cstring>

#include "engine/element/backend.hpp"

namespace snapfit {
namespace {

using namespace element;

class SerialRunner final : public Runner {
 public:
  [[nodiscard]] EngineInfo info() const override { return {"reference", Device::cpu, Precision::fp32, "one thread"}; }

  void* allocate(std::size_t bytes) override { return memory_.emplace_back(bytes).data(); }
  void upload(void* destination, const void* host, std::size_t bytes) override { copy(destination, host, bytes); }
  void download(void* host, const void* source, std::size_t bytes) override { copy(host, source, bytes); }
  void copy(void* destination, const void* source, std::size_t bytes) override {
    std::memcpy(destination, source, bytes);
  }

#define SNAPFIT_RUN_SERIALLY(Body)                                 \
  void run(const Body& body) override {                            \
    for (i64 i = 0, count = body.count(); i < count; ++i) body(i); \
  }
  SNAPFIT_FOR_EACH_BODY(SNAPFIT_RUN_SERIALLY)

 private:
  std::vector<std::vector<std::byte>> memory_;
};

class ReferenceBackend final : public RunnerBackend {
 public:
  [[nodiscard]] std::string_view name() const override { return "reference"; }
  [[nodiscard]] Device device() const override { return Device::cpu; }

 private:
  [[nodiscard]] std::unique_ptr<Runner> make_runner(const Runtime& /*runtime*/) const override {
    return std::make_unique<SerialRunner>();
  }
};

}  // namespace

const Backend& reference_backend() {
  static const ReferenceBackend backend;
  return backend;
}

}  // namespace snapfit
