// What `reference`, `naive` and `openacc` differ in: where memory is, and how a body is run.
#pragma once

#include <cstddef>
#include <memory>

#include "engine/element/bodies.hpp"
#include "engine/profiler.hpp"

namespace snapfit::element {

class Runner {
 public:
  virtual ~Runner() = default;

  [[nodiscard]] virtual EngineInfo info() const = 0;
  [[nodiscard]] virtual Profiler::Hooks profile_hooks() const { return {}; }

  /// Zeroed memory that lives as long as the runner.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void upload(void* destination, const void* host, std::size_t bytes) = 0;
  virtual void download(void* host, const void* source, std::size_t bytes) = 0;
  virtual void copy(void* destination, const void* source, std::size_t bytes) = 0;

#define SNAPFIT_DECLARE_RUN(Body) virtual void run(const Body& body) = 0;
  SNAPFIT_FOR_EACH_BODY(SNAPFIT_DECLARE_RUN)
#undef SNAPFIT_DECLARE_RUN

  template <class T>
  T* make(std::size_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }
};

}  // namespace snapfit::element
