#include "support/gpu.hpp"

#include <cstdlib>

#include "support/files.hpp"

namespace snapfit::test {

bool gpu_is_required() {
  const char* value = std::getenv("SNAPFIT_REQUIRE_GPU");
  return value != nullptr && std::string_view(value) == "1";
}

bool gpu_is_emulated() {
  const std::vector<GpuInfo> gpus = gpu::visible_gpus();
  return !gpus.empty() && gpus[0].name == kEmulatedGpu;
}

bool is_quick(const JobSpec& spec) { return make_job(spec).graph.products() * spec.batch * spec.members < 1e6; }

const gpu::Kernel& test_kernel(gpu::Context& context, const std::string& source, std::string_view name,
                               const std::vector<std::string>& options) {
  gpu::add_source(source, read_file(source_path("tests/" + source)));
  return context.compiled_kernel(source, name, options);
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value) : name_(name) {
  if (const char* previous = std::getenv(name)) previous_ = previous;
  ::setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  if (previous_) {
    ::setenv(name_, previous_->c_str(), 1);
  } else {
    ::unsetenv(name_);
  }
}

}  // namespace snapfit::test
