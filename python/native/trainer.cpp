// The stateful trainer. Arrays arrive by DLPack, from main memory or from the GPU.
#include <bit>
#include <chrono>
#include <mutex>

#include "module.hpp"

namespace snapfit::python {
namespace {

using AnyArray = nb::ndarray<nb::ro, nb::c_contig>;
using Room = nb::ndarray<float, nb::c_contig>;
using Names = std::vector<std::string>;

/// A trainer for any number of Python threads, with the notices that nobody has taken yet.
class SharedTrainer {
 public:
  /// `make(notify)` gives the trainer.
  template <class Make>
  SharedTrainer(const nb::dict& parameters, Make make)
      : parameters_(parameters), trainer_(without_gil([&] { return make(collect_into(notices_)); })) {}

  template <class Work>
  auto with(Work work) {
    return without_gil([&] {
      const std::scoped_lock lock(mutex_);
      return work(trainer_);
    });
  }

  Names take_notices() {
    return with([&](const Trainer& /*trainer*/) { return std::exchange(notices_, {}); });
  }

  /// Those that say where it runs.
  [[nodiscard]] nb::dict runtime() const {
    nb::dict kept;
    for (const char* name : {"device", "engine", "precision", "threads", "gpu", "gpu_memory"}) {
      if (parameters_.contains(name)) kept[name] = parameters_[name];
    }
    return kept;
  }

 private:
  nb::dict parameters_;
  Names notices_;
  std::recursive_mutex mutex_;  ///< A signal's handler runs during an epoch, and may save the trainer.
  Trainer trainer_;
};

/// `model` is a network's text, a preset's name, or empty. With neither rows nor a shape, it goes on from `start`.
void make_trainer(SharedTrainer* place, const std::string& model, const nb::dict& parameters, const Rows* first,
                  const Shape& shape, const Model* start, std::optional<std::int64_t> steps, const Names& classes) {
  TrainOptions options = options_from(parameters);
  const Network network = network_or_preset(model, options);
  const TrainerOptions more{steps, classes};
  new (place) SharedTrainer(parameters, [&](const Notify& notify) {
    options.warn = options.runtime.on_fallback = notify;
    // What it settles on the way is no warning, but what it finds in later rows is.
    const auto is_made = std::make_shared<bool>(false);
    options.notify = [=](const Message& notice) {
      if (*is_made) notify(notice);
    };
    if (first != nullptr) options.warm_start = start;
    Trainer trainer = first != nullptr   ? Trainer(network, first->data, options, more)
                      : start != nullptr ? Trainer(*start, options, more)
                                         : Trainer(network, shape, options, more);
    *is_made = true;
    return trainer;
  });
}

void restore(SharedTrainer* place, const std::pair<nb::bytes, nb::dict>& state) {
  const Runtime runtime = runtime_from(state.second);
  const std::span<const char> bytes(state.first.c_str(), state.first.size());
  new (place)
      SharedTrainer(state.second, [&](const Notify& notify) { return Trainer::from_bytes(bytes, runtime, notify); });
}

SharedTrainer* load(const nb::bytes& path, const nb::dict& parameters) {
  const Runtime runtime = runtime_from(parameters);
  const std::string name = path.c_str();
  return new SharedTrainer(parameters, [&](const Notify& notify) { return Trainer::load(name, runtime, notify); });
}

nb::tuple pickled(SharedTrainer& shared) {
  const std::string bytes = shared.with([](Trainer& trainer) { return trainer.to_bytes(); });
  return nb::make_tuple(nb::bytes(bytes.data(), bytes.size()), shared.runtime());
}

template <class T, class... Others>
TensorView view_as(const AnyArray& array) {
  if (array.dtype() == nb::dtype<T>()) return {static_cast<const T*>(array.data()), array.size()};
  if constexpr (sizeof...(Others) > 0) {
    return view_as<Others...>(array);
  } else {
    if (array.dtype() == nb::dtype<bool>()) return {static_cast<const std::uint8_t*>(array.data()), array.size()};
    throw InputError("a tensor must hold float32, float64, int32, int64, uint8 or bool");
  }
}

TensorView view_of(const AnyArray& array) {
  return array.is_valid() ? view_as<float, double, std::int64_t, std::int32_t, std::uint8_t>(array) : TensorView();
}

/// The caller has checked where the arrays are. They are on the GPU if there is a stream.
struct Arrays {
  std::array<AnyArray, 3> kept;
  ArrayBatch batch;

  Arrays(const AnyArray& x, const AnyArray& y, const AnyArray& weights, std::optional<std::uintptr_t> stream)
      : kept{x, y, weights},
        batch{view_of(x), view_of(y), view_of(weights), stream.has_value(), std::bit_cast<void*>(stream.value_or(0))} {}
};

const Dataset& rows_in(const Rows& rows) { return rows.data; }
const ArrayBatch& rows_in(const Arrays& arrays) { return arrays.batch; }

/// Ctrl-C leaves out the rest of the epoch.
template <class Given>
double run_epoch(SharedTrainer& shared, const Given& given) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_visit = Clock::now();
  bool is_interrupted = false;
  const auto go_on = [&](const Progress& /*progress*/) {
    if (Clock::now() - last_visit < kTimeBetweenVisits) return true;
    const nb::gil_scoped_acquire gil;
    is_interrupted = PyErr_CheckSignals() != 0;
    last_visit = Clock::now();
    return !is_interrupted;
  };
  const double loss = shared.with([&](Trainer& trainer) { return trainer.epoch(rows_in(given), go_on); });
  if (is_interrupted) throw nb::python_error();
  return loss;
}

template <class Given>
double run_step(SharedTrainer& shared, const Given& given) {
  return shared.with([&](Trainer& trainer) { return trainer.step(rows_in(given)); });
}

/// A method of the trainer that takes no arguments.
template <auto kMethod>
auto call(SharedTrainer& shared) {
  return shared.with([](Trainer& trainer) { return (trainer.*kMethod)(); });
}

}  // namespace

void bind_trainer(nb::module_& module) {
  using nb::arg;
  nb::class_<Arrays>(module, "Arrays")
      .def(nb::init<const AnyArray&, const AnyArray&, const AnyArray&, std::optional<std::uintptr_t>>(), arg(),
           arg().none(), arg().none(), arg().none());
  nb::class_<SharedTrainer>(module, "Trainer")
      .def("__init__", make_trainer, arg(), arg(), arg().none(), arg(), arg().none(), arg().none(), arg())
      .def_static("load", load)
      .def("__getstate__", pickled)
      .def("__setstate__", restore)
      .def("save",
           [](SharedTrainer& shared, const nb::bytes& path) {
             const std::string name = path.c_str();
             shared.with([&](Trainer& trainer) { trainer.save(name); });
           })
      .def("step", run_step<Arrays>)
      .def("step", run_step<Rows>)
      .def("epoch", run_epoch<Arrays>)
      .def("epoch", run_epoch<Rows>)
      .def("queue", [](SharedTrainer& shared,
                       const Arrays& given) { shared.with([&](Trainer& trainer) { trainer.queue(given.batch); }); })
      .def("queue", [](SharedTrainer& shared,
                       const Rows& given) { shared.with([&](Trainer& trainer) { trainer.queue(given.data); }); })
      .def("forward",
           [](SharedTrainer& shared, const Arrays& given, const Room& room) {
             shared.with([&](Trainer& trainer) { trainer.forward(given.batch, {room.data(), room.size()}); });
           })
      .def("forward",
           [](SharedTrainer& shared, const Rows& given, const Room& room) {
             shared.with([&](Trainer& trainer) {
               const std::vector<float> outputs = trainer.forward(given.data);
               std::copy_n(outputs.begin(), std::min(outputs.size(), room.size()), room.data());
             });
           })
      .def("backward",
           [](SharedTrainer& shared, const AnyArray& gradient) {
             shared.with([view = view_of(gradient)](Trainer& trainer) { trainer.backward(view); });
           })
      .def("predict",
           [](SharedTrainer& shared, const Arrays& given, const Room& room) {
             shared.with([&](Trainer& trainer) { trainer.predict(given.batch, {room.data(), room.size()}); });
           })
      .def("batches",
           [](SharedTrainer& shared, std::size_t rows, std::int64_t epoch) {
             return shared.with([&](const Trainer& trainer) { return trainer.batches(rows, epoch); });
           })
      .def("set_lr",
           [](SharedTrainer& shared, float lr) { shared.with([&](Trainer& trainer) { trainer.set_lr(lr); }); })
      .def("engine", [](SharedTrainer& shared) { return describe(call<&Trainer::engine>(shared)); })
      .def("wait", call<&Trainer::wait>)
      .def("model", call<&Trainer::model>)
      .def("steps", call<&Trainer::steps>)
      .def("lr", call<&Trainer::lr>)
      .def("outputs", call<&Trainer::outputs>)
      .def("input", call<&Trainer::input>)
      .def("gpu", call<&Trainer::gpu>)
      .def("take_notices", &SharedTrainer::take_notices);
}

}  // namespace snapfit::python
