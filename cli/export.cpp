#include "snapfit/export.hpp"

#include <memory>

#include "core/files.hpp"
#include "core/format.hpp"
#include "outputs.hpp"
#include "training_data.hpp"

namespace snapfit::cli {
namespace {

struct ExportFlags {
  std::string model;
  std::string onnx;
  std::string c;
  std::string prefix = "model";
  bool float64 = false;
  COptions extras;
  Output output;
};

int run_export(const ExportFlags& flags) {
  if (flags.onnx.empty() && flags.c.empty()) fail("say what to write: --onnx FILE, --c FILE or both");
  refuse_overwriting({.inputs = {flags.model}, .outputs = {flags.onnx, flags.c}, .prints = false});
  if (flags.float64 && flags.onnx.empty()) flags.output.mention_idle("--float64", "it is for --onnx");
  if (flags.prefix != ExportFlags().prefix && flags.c.empty()) flags.output.mention_idle("--prefix", "it is for --c");
  if (flags.extras.jacobian && flags.c.empty()) flags.output.mention_idle("--jacobian", "it is for --c");
  if (flags.extras.spread && flags.c.empty()) flags.output.mention_idle("--spread", "it is for --c");
  const Model model = Model::load(flags.model);
  std::vector<std::pair<std::string, std::string>> files;
  if (!flags.c.empty()) files.emplace_back(flags.c, to_c(model, flags.prefix, flags.extras));
  if (!flags.onnx.empty()) files.emplace_back(flags.onnx, to_onnx(model, {flags.float64, flags.output.notices()}));
  for (const auto& [path, content] : files) check_writable(path, content.size());
  for (const auto& [path, content] : files) {
    write_atomically(path, content);
    flags.output.notices()(formatted("wrote {} ({})", path, bytes_text(content.size())));
  }
  if (flags.c.empty()) return 0;
  const CFootprint footprint = c_footprint(model);
  flags.output.notices()(formatted("{} takes about {} of flash beside its code, and {} of RAM", flags.c,
                                   bytes_text(footprint.flash_bytes), bytes_text(footprint.ram_bytes)));
  return 0;
}

}  // namespace

Command export_command() {
  const auto flags = std::make_shared<ExportFlags>();
  const FlagGroup output = {
      "Output",
      {{"--onnx", "FILE", "Write an ONNX file", store(flags->onnx)},
       {"--float64", "", "Make its inputs and predictions doubles", turn_on(flags->float64)},
       {"--c", "FILE", "Write one C99 file that needs only libm", store(flags->c)},
       {"--prefix", "NAME", "What its public names begin with (default: model)", store(flags->prefix)},
       {"--jacobian", "", "Add a function for the predictions' derivatives", turn_on(flags->extras.jacobian)},
       {"--spread", "", "Add a function for an ensemble's standard deviation", turn_on(flags->extras.spread)},
       quiet_flag(flags->output)}};
  return {.name = "export",
          .summary = "Write a model as ONNX or as C source",
          .examples = {"snapfit export houses.safetensors --onnx houses.onnx",
                       "snapfit export houses.safetensors --c houses.c --prefix houses"},
          .groups = {{"Arguments", {model_argument(flags->model)}}, output},
          .run = [flags] { return run_export(*flags); }};
}

}  // namespace snapfit::cli
