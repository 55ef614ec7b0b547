// Where and how a network runs, and what this machine offers.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "snapfit/kinds.hpp"
#include "snapfit/message.hpp"

namespace snapfit {

/// Whether training rows stay on the GPU or flow to it batch by batch.
enum class Streaming {
  automatic,   ///< Only when they do not fit.
  overlapped,  ///< Always, copying while the GPU computes.
  blocking,    ///< Always, waiting for each copy: shows what overlap buys.
};

struct Runtime {
  Device device = Device::automatic;
  std::string engine = "auto";
  Precision precision = Precision::automatic;
  int threads = 0;             ///< 0 uses every core that the process may run on.
  int gpu = 0;                 ///< Which of the visible GPUs.
  std::size_t gpu_memory = 0;  ///< A cap in bytes, or 0 for none.
  Streaming streaming = Streaming::automatic;
  bool profile = false;  ///< Time each phase, at some cost in speed.
  /// An automatic device and engine go on to the next GPU if GPU 0 fails, unless this is set. Any other `gpu` is kept.
  bool keep_gpu = false;
  /// Hears why an automatic choice left a GPU or an engine that failed. If it is empty, the `notify` of the options
  /// that hold this runtime does.
  Notify on_fallback{};
  /// Automatic precision on a GPU is then fp16, which has three more bits than bf16 and less range.
  bool prefer_fp16 = false;
  /// Hears that kernels are being compiled, once that has taken half a second. If it is empty, `notify` does here too.
  Notify on_compile{};
};

/// What really ran.
struct EngineInfo {
  std::string engine;
  Device device = Device::cpu;
  Precision precision = Precision::fp32;
  std::string detail;  ///< The hardware and the layout chosen for it, for people to read.
};

enum class Phase { allocation, host_to_device, forward, backward, update, device_to_host };

struct ProfileEntry {
  Phase phase = Phase::forward;
  std::string layer;  ///< Empty where the time belongs to no one layer.
  double seconds = 0;
};

struct GpuInfo {
  std::string name;
  int compute_capability = 0;  ///< 90 for sm_90.
  int multiprocessors = 0;
  std::size_t memory = 0;
  // Only `probe_machine` fills these in.
  std::vector<std::string> engines{};  ///< Those that can run on it now.
  std::string why_not{};               ///< Why the others cannot.
};

struct Machine {
  int cpu_threads = 0;
  std::string cpu_instructions;  ///< The vector instructions that the `cpu` engine uses.
  std::vector<GpuInfo> gpus;
  std::string why_no_gpu;  ///< Set when `gpus` is empty.
};

Machine describe_machine();

/// Also finds what each GPU can run, by starting it for a moment and loading a kernel.
Machine probe_machine();

/// The values of `Runtime::engine`, other than "auto".
std::vector<std::string> engine_names();

/// Starts the GPU in the background if `runtime` may use it, so that data can load meanwhile.
void warm_up(const Runtime& runtime);

}  // namespace snapfit
