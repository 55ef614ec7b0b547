// Image files and folders of them, as rows.
#pragma once

#include <string>
#include <vector>

#include "data/file.hpp"
#include "snapfit/load.hpp"

namespace snapfit {

/// In each function `known` is the shape of a model's or a training set's rows, or empty. If it is
/// an image's, every image gets its channels and its size.

/// One row, with no label.
Dataset read_image(FileReader& file, const LoadOptions& options, const Shape& known);

/// Each folder within `path` is a class. If none holds an image, the rows are the folder's own images,
/// with no labels. There are no rows if it has none either.
Dataset read_image_folder(const std::string& path, const LoadOptions& options, const Shape& known);

bool has_image_suffix(std::string_view path);

}  // namespace snapfit
