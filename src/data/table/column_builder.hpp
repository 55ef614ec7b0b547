// Turning one column's cells into values. Until its kind is known, a column is held as categories,
// which loses nothing, so that a file is read once and never kept as text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/table/levels.hpp"
#include "data/table/text_index.hpp"
#include "data/table/tokenizer.hpp"
#include "snapfit/dataset.hpp"

namespace snapfit::table {

/// What the caller wants of a column.
enum class Wanted {
  nothing,
  anything,
  target,  ///< Numbers or classes, never dates or identifiers.
  numbers,
  dates,
  categories,
};

struct ColumnPlan {
  Wanted wanted = Wanted::nothing;
  bool strays_are_gaps = false;
  std::optional<Spelling> learned;                   ///< How the column was written in training.
  bool unit_is_learned = false;                      ///< A model keeps its features' units, but not its targets'.
  const std::vector<std::string>* levels = nullptr;  ///< Its categories in training.
};

/// Cells that fit neither the column's kind nor a spelling of a gap.
struct Strays {
  std::size_t count = 0;
  std::size_t first_line = 0;
  std::string first;

  void add(std::size_t more, std::size_t line, std::string_view text);
};

/// Numbers the distinct cells of one block, in the order that they come.
class BlockLevels {
 public:
  struct Level {
    Cell cell;
    std::size_t first_line = 0;
    std::uint32_t hash = 0;
  };

  std::int32_t code_of(const Cell& cell, std::size_t line);
  [[nodiscard]] const std::vector<Level>& all() const { return levels_; }
  void clear();

 private:
  std::vector<Level> levels_;
  TextIndex index_;
};

/// One block's share of a column.
struct Piece {
  std::vector<double> numbers;
  std::vector<std::int32_t> codes;
  BlockLevels levels;
  Strays strays;
  GapWords gap_words;

  void clear();
};

class ColumnBuilder {
 public:
  ColumnBuilder(std::string name, const ColumnPlan& plan);

  /// Any number of threads may do this at once, each into its own piece.
  void read(const Cell& cell, std::size_t line, Piece& piece) const {
    if (cell.is_bare_number && takes_bare_numbers_ && cell.mark != other_mark_)
      return piece.numbers.push_back(cell.number);
    if (column_.kind <= ColumnKind::date) read_text(cell, line, piece);
  }
  /// Pieces come in the file's order, and are used up. `first_line` is that of the piece's block.
  void append(Piece& piece, std::size_t first_line);

  /// Fixes the kind, and converts what has been read.
  void settle(ColumnKind kind, Spelling spelling = {});
  /// Sets aside a column of categories that turn out all to differ, before they fill the memory.
  void drop_if_identifier();
  /// Hands over the rows so far. `file_gaps` are the `gap_words` of all columns.
  Column take(const GapWords& file_gaps);

  [[nodiscard]] const ColumnPlan& plan() const { return plan_; }
  [[nodiscard]] const Column& column() const { return column_; }
  [[nodiscard]] bool settled() const { return settled_; }
  [[nodiscard]] const Strays& strays() const { return strays_; }
  [[nodiscard]] const GapWords& gap_words() const { return gap_words_; }
  [[nodiscard]] std::size_t first_line_of(std::size_t level) const { return first_lines_[level]; }

 private:
  void read_text(const Cell& cell, std::size_t line, Piece& piece) const;
  [[nodiscard]] std::optional<double> value_of(std::string_view text) const;
  [[nodiscard]] double value_or_gap(const Cell& cell, std::size_t line, Piece& piece) const;
  std::int32_t code_of(const BlockLevels::Level& level, std::size_t first_line);
  void forget_levels();

  ColumnPlan plan_;
  Column column_;
  bool settled_ = false;
  bool takes_bare_numbers_ = false;
  char other_mark_ = 0;  ///< The one that is not its decimal mark.
  TextIndex index_;
  std::vector<std::size_t> first_lines_;
  Strays strays_;
  GapWords gap_words_;
};

}  // namespace snapfit::table
