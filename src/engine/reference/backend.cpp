#include "engine/reference/backend.hpp"

#include "engine/element/backend.hpp"
#include "engine/element/host_runner.hpp"

namespace snapfit {
namespace {

using namespace element;

class SerialRunner final : public HostRunner {
 public:
  [[nodiscard]] EngineInfo info() const override { return {"reference", Device::cpu, Precision::fp32, "one thread"}; }

#define SNAPFIT_RUN_SERIALLY(Body)                                 \
  void run(const Body& body) override {                            \
    for (i64 i = 0, count = body.count(); i < count; ++i) body(i); \
  }
  SNAPFIT_FOR_EACH_BODY(SNAPFIT_RUN_SERIALLY)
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
