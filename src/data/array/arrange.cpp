#include "data/array/arrange.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "data/array/bytes.hpp"
#include "data/image/resize.hpp"
#include "data/labels.hpp"

namespace snapfit {
namespace {

std::size_t width_of(const Shape& shape) { return Array{.shape = shape}.width(); }

Shape with_channels(Shape shape) {
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  return shape;
}

/// A new array whose every row is filled by `change(old_row, new_row)`.
template <class Change>
Array map_rows(const Array& array, const Shape& shape, int threads, Change change) {
  const std::size_t old_width = array.width();
  const std::size_t width = width_of(shape);
  return visit_values(array, [&]<class T>(std::span<const T> values) {
    require_memory(array.rows * width * sizeof(T), formatted("rearranging {} images", array.rows));
    std::vector<T> changed(array.rows * width);
    parallel_for(array.rows, threads,
                 [&](std::size_t row) { change(&values[row * old_width], &changed[row * width]); });
    return Array::own(std::move(changed), shape);
  });
}

/// `was_last` settles sizes that fit both orders.
bool has_channels_last(const Shape& shape, const Shape& wanted, bool was_last) {
  if (shape.size() != 3 || wanted.size() == 1) return false;
  if (wanted == Shape{shape[2], shape[0], shape[1]}) return was_last || shape != wanted;
  if (shape == wanted) return false;
  // Images of another size show their order by where the channels are.
  if (wanted.size() == 3 && (shape[0] == wanted[0] || shape[2] == wanted[0]))
    return shape[2] == wanted[0] && (was_last || shape[0] != wanted[0]);
  const auto is_usual = [](int channels) { return channels == 1 || channels == 3; };
  return shape[2] <= 4 && (shape[0] > 4 || (is_usual(shape[2]) && !is_usual(shape[0])));
}

Array channels_first(Array array, int threads) {
  const Shape shape = {array.shape[2], array.shape[0], array.shape[1]};
  if (shape[0] > 1) {
    return map_rows(array, shape, threads, [&](const auto* from, auto* to) {
      const int pixels = shape[1] * shape[2];
      for (int channel = 0; channel < shape[0]; ++channel) {
        for (int pixel = 0; pixel < pixels; ++pixel) *to++ = from[pixel * shape[0] + channel];
      }
    });
  }
  array.shape = shape;
  return array;
}

/// Rows of the same width are renamed. A list of single values, or one lone row, is cut up anew.
bool reshape(Array& array, const Shape& shape) {
  const std::size_t width = width_of(shape);
  const std::size_t values = array.rows * array.width();
  if (array.width() != width && values != width && (array.width() != 1 || values % width != 0)) return false;
  array.rows = values / width;
  array.shape = shape;
  return true;
}

std::string rows_text(const Array& array) {
  return array.width() == 1 ? formatted("{} values", array.rows) : "rows of " + shape_text(array.shape);
}

/// Bytes stay whole numbers and all else is not rounded. Their values tell which they are, so the type plays no part.
Array resized(Array array, const std::string& name, const Shape& size, int threads, const Encoding* model) {
  if (array.shape.size() != 3) fail("{} is for images, but {} has {}", "resize"_option, name, rows_text(array));
  const Shape shape = {array.shape[0], size[0], size[1]};
  if (shape == array.shape) return array;
  check_room_for_images(name, array.rows, shape);
  bool are_bytes = array.type == ElementType::u8;
  if (model == nullptr) are_bytes = holds_bytes(array);
  if (model != nullptr && model->pixels) are_bytes = model->pixels->scale == PixelScale::bytes;
  if (!are_bytes && array.type == ElementType::u8) {
    array = visit_values(
        array, [&](auto values) { return Array::own(std::vector<float>(values.begin(), values.end()), array.shape); });
  }
  const Resizer resizer(array.shape, shape);
  return map_rows(array, shape, threads, [&](const auto* from, auto* to) {
    resizer.apply(from, to);
    if (!are_bytes || !fit_bytes(std::span(from, array.width()))) return;
    for (auto& value : std::span(to, width_of(shape))) value = std::round(value);
  });
}

/// Flat rows list their values in the order that the training images had.
void unflatten(Array& array, const Encoding& model) {
  const Shape& shape = model.pixel_shape;
  if (!model.pixels || !model.pixels->channels_last || shape.size() != 3 || array.shape.size() != 1) return;
  reshape(array, {shape[1], shape[2], shape[0]});
}

void match(Array& array, const std::string& name, const Shape& known) {
  const Shape image = with_channels(known);
  const bool differs_as_image = array.shape.size() == 3 && image.size() == 3 && array.shape != image;
  if (!differs_as_image && reshape(array, known)) return;
  const bool can_resize = differs_as_image && array.shape[0] == image[0];
  fail("{} has {}, but the training data had rows of {}{}", name, rows_text(array), shape_text(known),
       can_resize ? formatted("; {} {}x{} would scale them", "resize"_option, image[1], image[2]) : "");
}

}  // namespace

Shape known_shape(const Encoding* model) {
  if (model == nullptr || model->source == Source::table) return {};
  return model->source == Source::pixels ? model->pixel_shape : Shape{static_cast<int>(model->features.size())};
}

Array arrange_rows(Array array, const std::string& name, const LoadOptions& options, const Encoding* model) {
  const Shape given = with_channels(options.input_shape);
  const Shape known = known_shape(model);
  if (model != nullptr && !model->channels.empty() && given.empty() && array.shape.size() == 2 &&
      array.shape != known) {
    fail("{} has {}, but the model takes signals of {}, as channels x length", name, rows_text(array),
         shape_text(known));
  }
  if (model != nullptr && given.empty()) unflatten(array, *model);
  const bool was_last = model != nullptr && model->pixels && model->pixels->channels_last;
  const bool is_last = has_channels_last(array.shape, given.empty() ? known : given, was_last);
  const bool had_channels_last = array.had_channels_last || is_last;
  if (is_last) array = channels_first(array, options.threads);
  array.shape = with_channels(array.shape);
  if (!given.empty() && !reshape(array, given)) {
    fail("{} has {}, which do not make whole rows of {} {}", name, rows_text(array), "input-shape"_option,
         shape_text(options.input_shape));
  }
  if (array.shape.size() > 3) {
    fail("{} has {}; a row may have up to three sizes, so give {}", name, rows_text(array), "input-shape"_option);
  }
  if (!options.resize.empty()) {
    array = resized(array, name, options.resize, options.threads, model);
  } else if (model != nullptr && model->pixels && model->pixels->resized && array.shape.size() == 3 &&
             known.size() == 3) {
    array = resized(array, name, {known[1], known[2]}, options.threads, model);
  }
  if (!known.empty()) match(array, name, known);
  array.had_channels_last = had_channels_last;
  array.was_resized = !options.resize.empty();
  return array;
}

Array array_from_columns(const std::vector<Column>& columns, const std::string& name) {
  if (columns.empty()) fail("{} has no features", name);
  const std::size_t rows = columns[0].size();
  for (const Column& column : columns) {
    if (column.kind == ColumnKind::number) continue;
    fail("{}: column '{}' must hold numbers to be part of an array; name it in {}, {} or {}", name, column.name,
         "numeric"_option, "ignore"_option, "target"_option);
  }
  std::vector<double> values;
  values.reserve(rows * columns.size());
  for (std::size_t row = 0; row < rows; ++row) {
    for (const Column& column : columns) values.push_back(column.numbers[row]);
  }
  return Array::own(std::move(values), {static_cast<int>(columns.size())});
}

}  // namespace snapfit
