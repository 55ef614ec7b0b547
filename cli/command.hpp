// A subcommand as plain data, so that only parser.cpp depends on the parsing library.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace snapfit::cli {

enum class Count { optional, required, any, one_or_more };

struct Flag {
  std::string name;   ///< Such as "--lr", or with no dashes a positional argument.
  std::string value;  ///< What help calls its value. Empty for a switch.
  std::string help;
  std::function<void(const std::string&)> set;  ///< Throws InputError on a bad value.
  Count count = Count::optional;
};

struct FlagGroup {
  std::string title;  ///< Not empty, or help would hide the group.
  std::vector<Flag> flags;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  std::vector<FlagGroup> groups;
  std::function<int()> run;  ///< Returns the exit status.
};

/// Sets the flags of the command that `arguments` names and returns it, or prints the help or the
/// version that they ask for and returns null. Throws InputError.
const Command* parse_arguments(std::span<const Command> commands, const std::vector<std::string>& arguments);

Command train_command(const std::vector<std::string>& arguments);
Command sweep_command(const std::vector<std::string>& arguments);
Command evaluate_command(const std::vector<std::string>& arguments);
Command predict_command();
Command inspect_command();
Command export_command();
Command devices_command();
Command bench_command();

}  // namespace snapfit::cli
