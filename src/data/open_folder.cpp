#include <algorithm>
#include <array>
#include <initializer_list>

#include "core/format.hpp"
#include "data/array/cifar.hpp"
#include "data/encoding/columns.hpp"
#include "data/file_format.hpp"
#include "data/folder.hpp"
#include "data/image/files.hpp"
#include "data/source.hpp"

namespace snapfit {
namespace {

using Words = std::vector<std::string>;

/// "Train-images.idx3-ubyte.gz" has the words train, images, idx3 and ubyte.
Words words_of(const std::string& path) {
  Words words(1);
  for (const char c : lower_case(base_name(path))) {
    if (std::string_view("-_. ").find(c) == std::string_view::npos) {
      words.back() += c;
    } else {
      words.emplace_back();
    }
  }
  if (words.size() > 1 && words.back() == "gz") words.pop_back();
  return words;
}

bool has_word(const std::string& path, std::initializer_list<std::string_view> wanted) {
  const Words words = words_of(path);
  return std::ranges::find_first_of(words, wanted) != words.end();
}

bool is_test(const std::string& path) { return has_word(path, {"test", "t10k", "testing"}); }
bool is_validation(const std::string& path) { return has_word(path, {"val", "valid", "validation"}); }
bool is_targets(const std::string& path) { return has_word(path, {"labels", "label", "targets", "target", "y"}); }

/// A name that promises an array counts too, so that a failed download is reported and not passed over.
bool is_array(const std::string& path) {
  if (has_image_suffix(path)) return false;
  if (has_word(path, {"ubyte", "idx", "idx1", "idx3", "npy"}) && !has_word(path, {"md5", "sha256", "txt", "part"}))
    return true;
  const FileFormat format = format_of(FileReader(path).peek(kHeadBytes));
  return format == FileFormat::idx || format == FileFormat::npy;
}

template <class Test>
std::vector<std::string> those(const std::vector<std::string>& paths, Test test) {
  std::vector<std::string> chosen;
  std::ranges::copy_if(paths, std::back_inserter(chosen), test);
  return chosen;
}

/// Other tools leave a file beside its gzipped twin. The plain one comes first, and is kept.
std::vector<std::string> without_twins(std::vector<std::string> paths) {
  std::ranges::stable_sort(paths, {}, [](const std::string& path) { return std::pair(words_of(path), path.size()); });
  paths.erase(std::ranges::unique(paths, {}, words_of).begin(), paths.end());
  return paths;
}

/// The one path, or "" for none.
std::string only(const std::vector<std::string>& paths) {
  if (paths.size() > 1)
    fail("both {} and {} could be meant; give the files themselves, not their folder", paths[0], paths[1]);
  return paths.empty() ? "" : paths[0];
}

Parts::Read array_reader(const std::vector<std::string>& paths) {
  if (paths.empty()) return {};
  return [paths](const Request& request) {
    const std::string features = only(those(paths, std::not_fn(is_targets)));
    const std::string targets = only(those(paths, is_targets));
    if (features.empty()) fail("{} has no file of images or features beside it", targets);
    FileReader file(features);
    Dataset data = read_array_rows(file, request);
    if (!targets.empty()) add_targets(data, features, read_targets(targets, {}), targets);
    return data;
  };
}

Parts open_arrays(const std::vector<std::string>& files) {
  const std::vector<std::string> arrays = without_twins(those(files, is_array));
  const std::vector<std::string> tests = those(arrays, is_test);
  return {array_reader(those(arrays, [](const std::string& path) { return !is_test(path) && !is_validation(path); })),
          array_reader(tests.empty() ? those(arrays, is_validation) : tests), true};
}

Parts open_batches(const std::vector<std::string>& files) {
  std::vector<NamedBytes> batches;
  for (const std::string& path :
       without_twins(those(files, [](auto& file) { return cifar_file_kind(file) != CifarFile::none; }))) {
    batches.push_back({path, read_bytes(path)});
  }
  return open_cifar(batches);
}

Parts open_archive(const std::vector<std::string>& files) {
  const auto found =
      those(files, [](const std::string& path) { return base_name(path).starts_with("cifar-10-binary.tar"); });
  return found.empty() ? Parts() : open_file(std::make_shared<FileReader>(found[0]));
}

Parts open_tables(const std::vector<std::string>& files) {
  const auto reader = [&](const char* part) {
    const std::string path = only(without_twins(those(files, [&](const std::string& file) {
      return words_of(file) == Words{part, "csv"} || words_of(file) == Words{part, "tsv"};
    })));
    return path.empty() ? Parts::Read() : open_file(std::make_shared<FileReader>(path)).train;
  };
  return {reader("train"), reader("test")};
}

Parts::Read image_reader(const std::string& path) {
  if (path.empty()) return {};
  return [path](const Request& request) {
    Dataset data = read_image_folder(path, request.options, request.known_shape());
    if (data.files.empty()) {
      fail("{} holds no data set: no IDX or NPY files, CIFAR-10 batches, train.csv, or PNG or JPEG images", path);
    }
    return data;
  };
}

/// The first of `names` that one of `folders` has, in any letter case, or "".
std::string folder_named(const std::vector<std::string>& folders, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const std::string& folder : folders) {
      if (lower_case(base_name(folder)) == name) return folder;
    }
  }
  return "";
}

/// A lone "train" among other folders, or one that holds the images itself, is the class of trains.
Parts open_split_images(const std::vector<std::string>& folders) {
  const std::string train = folder_named(folders, {"train", "training"});
  const std::string test = folder_named(folders, {"test", "testing", "val", "valid", "validation"});
  const std::string main = train.empty() ? test : train;
  const bool is_split = !main.empty() && (folders.size() == 1 || (!train.empty() && !test.empty()));
  return is_split && !list_folder(main).folders.empty() ? Parts{image_reader(train), image_reader(test)} : Parts();
}

bool is_found(const Parts& parts) { return parts.train || parts.test; }

Parts open_laid_out(const Listing& listing) {
  if (Parts parts = open_split_images(listing.folders); is_found(parts)) return parts;
  for (const auto open : {open_batches, open_archive, open_arrays, open_tables}) {
    if (Parts parts = open(listing.files); is_found(parts)) return parts;
  }
  return {};
}

}  // namespace

Parts open_folder(const std::string& path) {
  const Listing listing = list_folder(path);
  Parts parts = open_laid_out(listing);
  // Unpacking an archive often leaves the set one folder down.
  if (!is_found(parts) && listing.folders.size() == 1) parts = open_laid_out(list_folder(listing.folders[0]));
  return is_found(parts) ? parts : Parts{image_reader(path)};
}

}  // namespace snapfit
