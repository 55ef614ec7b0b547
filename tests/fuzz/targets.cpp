#include "fuzz/targets.hpp"

#include <stdexcept>

#include "core/format.hpp"
#include "data/archive.hpp"
#include "data/array/arrange.hpp"
#include "data/array/bytes.hpp"
#include "data/array/cifar.hpp"
#include "data/array/stored.hpp"
#include "data/encoding/encode.hpp"
#include "data/encoding/fit.hpp"
#include "data/file_format.hpp"
#include "data/image/image.hpp"
#include "data/source.hpp"
#include "data/table/characters.hpp"
#include "data/table/dates.hpp"
#include "snapfit/arrow_abi.hpp"
#include "snapfit/error.hpp"
#include "snapfit/frame.hpp"
#include "snapfit/options.hpp"
#include "snapfit/sweep.hpp"
#include "store/model_file.hpp"
#include "train/trainer/state.hpp"

namespace snapfit::test {
namespace {

void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

std::shared_ptr<FileReader> file_of(std::string_view input) {
  return std::make_shared<FileReader>("input", Bytes::copy_of(input));
}

/// A table goes all the way to a model's inputs, and is then read again for that model.
void fuzz_csv(std::string_view input) {
  const LoadOptions options{.targets = {"last"}, .threads = 1};
  const Dataset data = read_table(text_source(file_of(input)), options);
  require(data.rows() == 0 || data.rows() == data.targets.at(0).size(), "every row has a target");
  const Encoding encoding = fit_encoding(data, {.style = {.robust = true, .bins = 4}, .threads = 1});
  require(encode(encoding, data, {.threads = 1}).rows == data.rows(), "every row is encoded");
  for (TableChunks chunks(encoding, text_source(file_of(input)), {.threads = 1}, {});
       const auto chunk = chunks.next();) {
    encode_features(encoding, chunk->data, {.threads = 1});
  }
}

/// The first line is an Arrow type, and each other one a cell of text.
void fuzz_frame(std::string_view input) {
  const std::string format(input.substr(0, input.find('\n')));
  ArrowSchema field{.format = format.c_str(), .name = "typed"};
  ArrowSchema* fields = &field;
  const auto get_schema = [](ArrowArrayStream* stream, ArrowSchema* out) {
    *out = {.format = "+s", .n_children = 1, .children = static_cast<ArrowSchema**>(stream->private_data)};
    return 0;
  };
  ArrowArrayStream stream{get_schema, [](ArrowArrayStream*, ArrowArray*) { return 0; }, nullptr,
                          [](ArrowArrayStream*) {}, static_cast<void*>(&fields)};
  require(frame_from_arrow(stream).columns.size() == 1, "every type gives a column");

  Column text{.name = "text", .kind = ColumnKind::category};
  for (std::size_t start = format.size() + 1, end = 0; start < input.size(); start = end + 1) {
    end = std::min(input.find('\n', start), input.size());
    text.codes.push_back(static_cast<int>(text.levels.size()));
    table::parse_duration(text.levels.emplace_back(input.substr(start, end - start)));
  }
  const Dataset data = load_frame({.columns = {{text}}}, {.threads = 1, .missing = {"-1"}});
  require(data.rows() == text.size(), "every cell is a row");
}

template <StoredArray (*kRead)(FileReader&)>
void fuzz_array(std::string_view input) {
  const StoredArray stored = kRead(*file_of(input));
  require(to_targets(stored).at(0).size() == stored.sizes[0], "every row has a target");
  if (stored.kind == ValueKind::bytes_text || stored.kind == ValueKind::unicode_text) return;
  const Array array = arrange_rows(bytes_if_pixels(to_array(stored), stored.name, {}), stored.name, {.threads = 1}, {});
  require(array.rows * array.width() * stored.value_bytes == stored.values.size, "every value is read");
}

/// The whole records are a batch, and the bytes after them are the class names.
void fuzz_cifar(std::string_view input) {
  const std::size_t rows = input.size() / kCifarRecordBytes;
  const NamedBytes batch{"input", Bytes::copy_of(rows > 0 ? input.substr(0, rows * kCifarRecordBytes) : input)};
  require(read_cifar({&batch, 1}, input.substr(batch.content.size)).rows() == rows, "every record is a row");
}

/// No mutation of a header would pass its checksum, so blocks with the signature get the right one.
std::string with_tar_checksums(std::string archive) {
  constexpr std::size_t kBlockBytes = 512;
  constexpr std::size_t kChecksumAt = 148;
  constexpr std::size_t kSignatureAt = 257;
  for (std::size_t at = 0; at + kBlockBytes <= archive.size(); at += kBlockBytes) {
    if (archive.compare(at + kSignatureAt, 5, "ustar") != 0) continue;
    archive.replace(at + kChecksumAt, 8, 8, ' ');
    unsigned sum = 0;
    for (const char c : std::string_view(archive).substr(at, kBlockBytes)) sum += static_cast<unsigned char>(c);
    archive.replace(at + kChecksumAt, 6, formatted("{:06o}", sum));
  }
  return archive;
}

/// Every member is read to its end, and then the archive as a data set.
void fuzz_zip(std::string_view input) {
  for (const Entry& entry : list_archive({"input", Bytes::copy_of(input)})) entry.open().read_all();
  const Parts parts = open_archive(*file_of(input));
  for (const Parts::Read& read : {parts.train, parts.test}) {
    if (read) read({LoadOptions{.threads = 1}});
  }
}

void fuzz_tar(std::string_view input) { fuzz_zip(with_tar_checksums(std::string(input))); }

void fuzz_compressed(std::string_view input) {
  const Bytes content = file_of(input)->read_all();
  require(file_of(input)->peek(content.size + 1) == content.view(), "pieces add up to the whole");
}

/// The first line names the encoding of the rest. The size of the reads must make no difference.
void fuzz_characters(std::string_view input) {
  const std::string encoding(input.substr(0, input.find('\n')));
  const auto decoded = [&](std::size_t step) {
    const auto file = std::make_shared<FileReader>(
        "input", Bytes::copy_of(input.substr(std::min(input.size(), encoding.size() + 1))));
    table::TextStream stream(text_source(file), encoding);
    std::string text;
    for (std::size_t count = kHeadBytes; stream.append(text, count);) count = step;
    return text;
  };
  const std::string text = decoded(1 << 20);
  require(text == decoded(3), "pieces add up to the whole");
  require(is_utf8(printable(normalized(as_utf8(text)))), "any text can be shown");
}

void fuzz_image(std::string_view input) {
  const Image image = decode_image(input, "input");
  require(image.pixels.size() == Array{.shape = image.shape}.width(), "the pixels fill the shape");
}

/// It skips the checksum, which no mutation would pass.
void fuzz_safetensors(std::string_view input) { model_from_tensors(read_safetensors(input)); }

void fuzz_trainer(std::string_view input) { state_from_tensors(read_safetensors(input), {}); }

void fuzz_encoding(std::string_view input) {
  const Encoding encoding = encoding_from_json(input);
  input_shape(encoding);
  std::vector<double> values(prediction_names(encoding).size());
  decode_outputs(encoding, std::vector<float>(encoding.outputs), values);
}

void fuzz_model_text(std::string_view input) {
  const Network network = Network::parse(input);
  require(Network::parse(network.text()) == network, "model text reads back");
  const Shape planes = takes_signals(network) ? Shape{3, 41} : Shape{3, 9, 14};
  const Shape point = {1 + static_cast<int>(input.size() % 5)};
  build_graph(network, takes_points(network) ? point : input.size() % 2 == 0 ? planes : Shape{20});
}

void fuzz_vary(std::string_view input) {
  const Variation variation = Variation::parse(input);
  require(variation.kind == Variation::Kind::list ? !variation.values.empty() : variation.low <= variation.high,
          "there is something to choose from");
}

/// The input is NAME=TEXT.
void fuzz_option(std::string_view input) {
  const std::string_view name = input.substr(0, input.find('='));
  TrainOptions options;
  set_option(options, name, input.substr(std::min(name.size() + 1, input.size())));
  const std::optional<std::string> text = get_option(options, name);
  if (!text) return;
  TrainOptions again;
  set_option(again, name, *text);
  require(get_option(again, name) == text, "an option's text reads back");
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> targets = {
      {"csv", fuzz_csv},
      {"idx", fuzz_array<read_idx>},
      {"npy", fuzz_array<read_npy>},
      {"cifar", fuzz_cifar},
      {"tar", fuzz_tar},
      {"zip", fuzz_zip},
      {"compressed", fuzz_compressed},
      {"characters", fuzz_characters},
      {"frame", fuzz_frame},
      {"image", fuzz_image},
      {"safetensors", fuzz_safetensors},
      {"trainer", fuzz_trainer},
      {"encoding", fuzz_encoding},
      {"model_text", fuzz_model_text},
      {"vary", fuzz_vary},
      {"option", fuzz_option},
  };
  return targets;
}

bool is_accepted(FuzzTarget target, std::string_view input) {
  try {
    target(input);
    return true;
  } catch (const Error& refusal) {
    require(*refusal.what() != '\0', "a refusal gives its cause");
    return false;
  }
}

}  // namespace snapfit::test
