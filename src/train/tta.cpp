#include "train/tta.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "core/parallel.hpp"
#include "engine/differentiable_predictor.hpp"
#include "model/image_views.hpp"

namespace snapfit {
namespace {

using std::size_t;

/// Writes the view of each channel among `values`.
template <class T>
void show(const ImageView& view, const T* images, size_t values, T* shown) {
  for (size_t first = 0; first < values; first += view.sources.size()) {
    for (const int source : view.sources) *shown++ = images[first + source];
  }
}

void add_weighted(const ImageView& view, std::span<const float> values, float* sums) {
  for (const float value : values) *sums++ += view.weight * value;
}

/// Views of some rows, one at a time.
class Shown {
 public:
  Shown(const Samples& all, size_t first, size_t rows)
      : all_(all),
        first_(first),
        values_(ceil_div(rows * all.row_bytes(), sizeof(float))),
        shown_{.rows = rows, .width = all.width, .type = all.type, .features = {all.features, values_.data()}} {}

  /// They last until the next call.
  const Samples& as(const ImageView& view, int threads = 1) {
    constexpr size_t kRowsInTask = 256;
    parallel_for(ceil_div(shown_.rows, kRowsInTask), threads, [&](size_t task) {
      const size_t row = task * kRowsInTask;
      const size_t count = std::min(kRowsInTask, shown_.rows - row) * all_.width;
      const void* images = all_.row(first_ + row);
      if (all_.type == ElementType::u8) {
        show(view, static_cast<const u8*>(images), count, reinterpret_cast<u8*>(values_.data()) + row * all_.width);
      } else {
        show(view, static_cast<const float*>(images), count, &values_[row * all_.width]);
      }
    });
    return shown_;
  }

 private:
  const Samples& all_;
  size_t first_;
  std::vector<float> values_;
  Samples shown_;
};

/// The network can be near only one view at a time, so each product runs them all forward again.
class ViewLinearization final : public Linearization {
 public:
  ViewLinearization(Linearization& plain, const std::vector<ImageView>& views, size_t outputs)
      : plain_(plain), views_(views), width_(outputs) {}

  void move_to(size_t member, const Samples& samples, size_t first, size_t rows, float* outputs) override {
    member_ = member;
    shown_.emplace(samples, first, rows);
    inputs_.resize(rows * samples.width);
    outputs_.resize(rows * width_);
    std::fill_n(outputs, outputs_.size(), 0.F);
    for_views([&](const ImageView& view) { add_weighted(view, outputs_, outputs); });
  }

  void push(const float* input_tangents, float* output_tangents) override {
    std::fill_n(output_tangents, outputs_.size(), 0.F);
    for_views([&](const ImageView& view) {
      show(view, input_tangents, inputs_.size(), inputs_.data());
      plain_.push(inputs_.data(), outputs_.data());
      add_weighted(view, outputs_, output_tangents);
    });
  }

  void pull(const float* output_gradients, float* input_gradients) override {
    std::fill_n(input_gradients, inputs_.size(), 0.F);
    for_views([&](const ImageView& view) {
      plain_.pull(output_gradients, inputs_.data());
      const size_t pixels = view.sources.size();
      for (size_t first = 0; first < inputs_.size(); first += pixels) {
        for (size_t i = 0; i < pixels; ++i)
          input_gradients[first + view.sources[i]] += view.weight * inputs_[first + i];
      }
    });
  }

 private:
  template <class Visit>
  void for_views(Visit visit) {
    for (const ImageView& view : views_) {
      const Samples& rows = shown_->as(view);
      plain_.move_to(member_, rows, 0, rows.rows, outputs_.data());
      visit(view);
    }
  }

  Linearization& plain_;
  const std::vector<ImageView>& views_;
  size_t width_;
  size_t member_ = 0;
  std::optional<Shown> shown_;
  std::vector<float> inputs_;
  std::vector<float> outputs_;
};

/// `Base` is the kind of predictor that the plain one is.
template <class Base>
class ViewPredictor : public Base {
 public:
  ViewPredictor(std::shared_ptr<const Base> plain, const Design& design, int threads)
      : plain_(std::move(plain)),
        views_(views_of(design.encoding.tta, design.graph.input)),
        width_(design.graph.outputs()),
        threads_(threads) {}

  [[nodiscard]] EngineInfo info() const override { return plain_->info(); }

  void forward(const Samples& rows, std::span<float> outputs) const override {
    constexpr size_t kMostBytes = 32 << 20;
    std::ranges::fill(outputs, 0.F);
    std::vector<float> some;
    for (size_t first = 0, most = kMostBytes / rows.row_bytes() + 1; first < rows.rows; first += most) {
      const size_t members = outputs.size() / (rows.rows * width_);
      const size_t count = std::min(most, rows.rows - first);
      Shown shown(rows, first, count);
      some.resize(members * count * width_);
      for (const ImageView& view : views_) {
        plain_->forward(shown.as(view, threads_), some);
        for (size_t member = 0; member < members; ++member) {
          add_weighted(view, std::span(some).subspan(member * count * width_, count * width_),
                       &outputs[(member * rows.rows + first) * width_]);
        }
      }
    }
  }

 protected:
  std::shared_ptr<const Base> plain_;
  std::vector<ImageView> views_;
  size_t width_;
  int threads_;
};

class DifferentiableViewPredictor final : public ViewPredictor<DifferentiablePredictor>, Linearizer {
 public:
  using ViewPredictor::ViewPredictor;

  [[nodiscard]] const Linearizer& linearizer() const override { return *this; }
  [[nodiscard]] size_t piece_rows() const override { return plain_->linearizer().piece_rows(); }

  void lend(const std::function<void(Linearization&)>& work) const override {
    plain_->linearizer().lend([&](Linearization& plain) {
      ViewLinearization averaged(plain, views_, width_);
      work(averaged);
    });
  }
};

}  // namespace

void choose_tta(Encoding& encoding, std::optional<Tta> wanted) {
  encoding.tta = wanted.value_or(encoding.tta);
  if (encoding.tta != Tta::none && !encodes_images(encoding))
    fail("{} needs images, but the rows are {}", "tta"_option,
         encoding.channels.empty() ? "plain features" : "signals");
}

std::shared_ptr<const Predictor> with_views(std::shared_ptr<const Predictor> plain, const Design& design, int threads) {
  if (design.encoding.tta == Tta::none) return plain;
  if (auto differentiable = std::dynamic_pointer_cast<const DifferentiablePredictor>(plain))
    return std::make_shared<DifferentiableViewPredictor>(std::move(differentiable), design, threads);
  return std::make_shared<ViewPredictor<Predictor>>(std::move(plain), design, threads);
}

}  // namespace snapfit
