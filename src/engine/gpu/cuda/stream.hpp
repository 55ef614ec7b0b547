#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "engine/gpu/cuda/card.hpp"

namespace snapfit::gpu {

/// The live streams of one context.
class StreamSet {
 public:
  void add(CUstream stream);
  void remove(CUstream stream);
  /// Waits for these streams alone: waiting for the whole card would spoil another thread's recording.
  void synchronize();

 private:
  std::mutex mutex_;
  std::vector<CUstream> streams_;
};

std::unique_ptr<Stream> make_cuda_stream(Card& card, std::shared_ptr<StreamSet> set);
std::unique_ptr<Stream> borrow_cuda_stream(Card& card, CUstream stream);

}  // namespace snapfit::gpu
