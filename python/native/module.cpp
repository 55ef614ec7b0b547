#include "module.hpp"

#include <new>

namespace snapfit::python {
namespace {

void raise_as(const char* kind, const Error& error) {
  const nb::object errors = nb::module_::import_("snapfit._errors");
  const nb::object type = errors.attr(kind);
  PyErr_SetObject(type.ptr(), nb::str(shown(error.message()).c_str()).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::bad_alloc&) {
      fail_for_memory(0, "this call");
    }
  } catch (const OutOfMemory& error) {
    raise_as("OutOfMemoryError", error);
  } catch (const InputError& error) {
    raise_as("InputError", error);
  } catch (const FileError& error) {
    raise_as("FileError", error);
  } catch (const DeviceError& error) {
    raise_as("DeviceError", error);
  } catch (const DivergedError& error) {
    raise_as("DivergedError", error);
  }
}

nb::dict devices() {
  const Machine machine = without_gil(probe_machine);
  nb::list gpus;
  for (const GpuInfo& gpu : machine.gpus) {
    nb::dict card;
    card["name"] = gpu.name;
    card["compute_capability"] = gpu.compute_capability;
    card["memory"] = gpu.memory;
    card["engines"] = gpu.engines;
    card["why_not"] = gpu.why_not;
    gpus.append(card);
  }
  nb::dict all;
  all["cpu_threads"] = machine.cpu_threads;
  all["gpus"] = gpus;
  all["why_no_gpu"] = machine.why_no_gpu;
  all["engines"] = engine_names();
  return all;
}

}  // namespace

nb::dict describe(const EngineInfo& engine) {
  nb::dict values;
  values["engine"] = engine.engine;
  values["device"] = name_of(engine.device);
  values["precision"] = name_of(engine.precision);
  values["detail"] = engine.detail;
  return values;
}

}  // namespace snapfit::python

NB_MODULE(_native, module) {
  using namespace snapfit::python;
  // Models that are still referenced when Python exits are no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("__version__") = SNAPFIT_VERSION;
  module.def("devices", devices);
  module.def("add_library_folder", snapfit::gpu::add_library_folder);
  module.def("find_library", snapfit::gpu::find_library);
  bind_options(module);
  bind_rows(module);
  bind_model(module);
  bind_derivatives(module);
  bind_weights(module);
  bind_training(module);
  bind_trainer(module);
}
