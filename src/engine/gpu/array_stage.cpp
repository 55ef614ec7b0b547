#include "engine/gpu/array_stage.hpp"

#include <algorithm>
#include <utility>

#include "engine/gpu/array_arguments.hpp"
#include "engine/gpu/job_data.hpp"

namespace snapfit::gpu {
namespace {

constexpr const char* kSource = "engine/gpu/arrays.cu";

std::shared_ptr<const float> borrowed(const float* values) { return {std::shared_ptr<void>(), values}; }

}  // namespace

Samples RowBlock::samples(std::size_t first, std::size_t count) const {
  return {count,
          static_cast<std::size_t>(inputs),
          ElementType::f32,
          borrowed(features_at(first)),
          borrowed(targets_at(first)),
          borrowed(weights_at(first))};
}

RowFault RowBlock::take_fault(std::size_t part) const { return std::exchange(pinned.as<RowFault>()[part], {}); }

ArrayStage::ArrayStage(const Runtime& runtime, const ArrayCoding& coding)
    : context_(open(runtime)),
      code_rows_(context_->built_kernel(kSource, "code_rows")),
      code_gradients_(context_->built_kernel(kSource, "code_gradients")),
      decode_outputs_(context_->built_kernel(kSource, "decode_outputs")),
      coding_(coding) {
  const std::unique_ptr<Stream> stream = context_->make_stream();
  const auto place = [&]<class T>(const T*& table, int count) {
    if (table != nullptr)
      table = tables_.emplace_back(upload(*context_, *stream, std::span(table, count))).template as<T>();
  };
  place(coding_.input_rules, coding.inputs);
  place(coding_.target_rules, coding.targets);
  place(coding_.class_rules, coding.classes);
  place(coding_.scalings, coding.outputs);
  stream->synchronize();
}

RowBlock ArrayStage::allocate(std::size_t rows, int targets, std::size_t parts) const {
  const RowBlock block{rows, coding_.inputs, targets,
                       context_->allocate(rows * (coding_.inputs + targets + 1) * sizeof(float)),
                       context_->allocate_pinned(parts * sizeof(RowFault))};
  std::fill_n(block.pinned.as<RowFault>(), parts, RowFault{});
  return block;
}

float* ArrayStage::reserve(Buffer& buffer, std::size_t floats) {
  if (buffer.bytes() < floats * sizeof(float)) {
    if (is_busy_) stream_->synchronize();
    buffer = context_->allocate(floats * sizeof(float));
  }
  return buffer.as<float>();
}

void ArrayStage::follow(void* stream) {
  if (stream_ && stream == native_) return;
  std::unique_ptr<Stream> next = context_->borrow_stream(stream);
  if (is_busy_) next->wait_for(*mark());
  stream_ = std::move(next);
  native_ = stream;
}

void ArrayStage::finish() {
  if (std::exchange(is_busy_, false)) stream_->synchronize();
}

template <class Arguments>
void ArrayStage::launch(const Kernel& kernel, std::size_t threads, const Arguments& arguments) {
  constexpr std::size_t kBlock = 256;
  stream_->launch(kernel, {.blocks = {static_cast<unsigned>(ceil_div(threads, kBlock))}, .threads = kBlock}, arguments);
  is_busy_ = true;
}

void ArrayStage::code(const RawRows& raw, const RowBlock& block, std::size_t first, std::size_t part,
                      std::span<const u32> order) {
  CodeRows arguments{coding_,
                     raw,
                     nullptr,
                     block.features_at(first),
                     block.targets_at(first),
                     block.weights_at(first),
                     block.pinned.as<RowFault>() + part};
  if (!order.empty()) {
    stream_->upload(reserve(order_, order.size()), order.data(), order.size_bytes());
    arguments.order = order_.as<u32>();
    arguments.raw.rows = static_cast<u32>(order.size());
  }
  launch(code_rows_, std::size_t{arguments.raw.rows} * greater(coding_.inputs, coding_.targets), arguments);
}

void ArrayStage::clear_targets(const RowBlock& block, std::size_t rows) {
  stream_->zero(block.targets_at(0), rows * block.targets * sizeof(float));
  is_busy_ = true;
}

void ArrayStage::check(const RawRows& raw, const RowBlock& block) {
  launch(code_rows_, std::size_t{raw.rows} * greater(coding_.inputs, coding_.targets),
         CodeRows{.coding = coding_, .raw = raw, .fault = block.pinned.as<RowFault>()});
}

void ArrayStage::code_gradient(RawArray gradient, const float* outputs, u32 rows, const RowBlock& block) {
  launch(code_gradients_, std::size_t{rows} * coding_.outputs,
         CodeGradient{coding_, gradient, outputs, rows, block.targets_at(0), block.pinned.as<RowFault>()});
}

void ArrayStage::decode(const float* outputs, u32 rows, int members, bool keeps_logits, float* values) {
  launch(decode_outputs_, std::size_t{32} * rows, DecodeOutputs{coding_, outputs, rows, members, keeps_logits, values});
}

}  // namespace snapfit::gpu
