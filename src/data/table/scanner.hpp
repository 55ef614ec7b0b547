// One pass over a table. Blocks of whole records are read in turn and parsed side by side.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/table/characters.hpp"
#include "data/table/column_builder.hpp"
#include "data/table/infer.hpp"
#include "data/table/layout.hpp"

namespace snapfit::table {

class Scanner {
 public:
  /// Reads as far as the header. `expected` are names that it probably has.
  Scanner(TextSource source, const LoadOptions& options, const std::vector<std::string>& expected,
          Purpose purpose = Purpose::training);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const std::string& name() const { return stream_.name(); }

  /// Says what to read: a plan for each column, and the columns whose raw text is wanted.
  void start(const std::vector<ColumnPlan>& plans, std::vector<std::size_t> kept = {});
  /// Reads a few more megabytes, and settles every column's kind. False if there was nothing left.
  bool read_some();
  void read_all();

  /// The rows read since `take_rows`.
  [[nodiscard]] std::size_t rows() const { return rows_; }
  /// A Column for each of the file's. Those that were not wanted are empty.
  std::vector<Column> take_rows();
  std::vector<std::vector<std::string>> take_kept();

  /// Passes on a notice, after the file's name.
  void notify(std::string_view notice) const;

 private:
  struct Block {
    std::string text;
    std::vector<Piece> pieces;
    std::vector<std::vector<std::string>> kept;
    std::size_t rows = 0;
    std::size_t lines = 0;
    std::size_t first_line = 0;
    std::optional<LineError> error;
  };

  void fill();
  void cut_block(std::string& text);
  void parse(Block& block) const;
  [[nodiscard]] bool is_row(const std::vector<Cell>& cells, std::size_t line) const;
  std::span<Block> parse_blocks(std::size_t most);
  void read_blocks(std::size_t least);
  void settle(bool now);
  void check_strays() const;
  [[nodiscard]] bool finished() const { return !has_more_ && unread_.empty(); }
  [[noreturn]] void fail_at(std::size_t line, std::string_view what) const;

  TextStream stream_;
  Notify notify_;
  int threads_;
  std::string unread_;
  bool has_more_ = true;
  std::string footer_;  ///< The first line that was skipped below the table.
  Layout layout_;
  Inference inference_;
  std::vector<ColumnBuilder> columns_;
  std::vector<std::size_t> kept_columns_;
  std::vector<std::vector<std::string>> kept_;
  std::vector<Block> blocks_;
  std::size_t line_ = 0;  ///< Of the first unread byte, from 0.
  std::size_t rows_ = 0;
};

}  // namespace snapfit::table
