#include <gtest/gtest.h>

#include "data/encoding/encode.hpp"
#include "data/encoding/fit.hpp"
#include "data/table/text.hpp"
#include "support/errors.hpp"

namespace snapfit::test {
namespace {

Encoding trained_on(const std::string& text, const std::string& target) {
  return fit_encoding(read_table(source_of(text), {.targets = {target}}), {});
}

Encoding houses() {
  return trained_on(
      "size;code;built;garden;price\n1,5;007;13/01/1970;yes;1\n2,5;NA;14/01/1970;no;2\n3;US;15/01/1970;no;3\n",
      "price");
}

std::string read_for(const Encoding& encoding, const std::string& text, const LoadOptions& options = {}) {
  return shown(read_table_for(encoding, source_of(text), options));
}

TEST(TableForModel, ColumnsMatchByNameWithTheirOldKinds) {
  EXPECT_EQ(read_for(houses(), "Garden,extra,BUILT,code,size\nTRUE,x,01/02/1970,NA,4\n,y,,7,\n"),
            "size number: 4 _; code category: NA 7; built date: 31 _; garden category: TRUE _");
  EXPECT_EQ(read_for(houses(), "size;code;built;garden;price\n1,250;US;1970-01-02;no;5\n1;US;;no;\n"),
            "size number: 1.25; code category: US; built date: 1; garden category: no; target price number: 5");
  EXPECT_EQ(read_table_for(houses(), source_of("size,code,built,garden,price\n1,US,,no,\n"), {}).rows(), 1U);
  EXPECT_EQ(encode_features(houses(), read_table_for(houses(), source_of("size,code,built,garden\n"), {})).rows, 0U);
  EXPECT_TRUE(fails_with([] { return read_for(houses(), "size,code,garden\n1,US,no\n"); }, {"t.csv lacks", "'built'"}));
  EXPECT_TRUE(
      fails_with([] { return read_for(houses(), "size,code,built,garden\nbig,US,,no\n"); }, {"line 2", "'big'"}));
}

TEST(TableForModel, UnitsAreThoseOfTraining) {
  const Encoding encoding = encoding_from_json(encoding_to_json(trained_on("a,b,y\n$1,5%,1\n$2,7%,2\n$4,9%,5\n", "y")));
  EXPECT_EQ(read_for(encoding, "a,b\n3,6%\n"), "a number: 3; b number: 0.06");
  EXPECT_TRUE(fails_with([&] { return read_for(encoding, "a,b\n£3,6%\n"); }, {"line 2", "training rows", "'$'"}));
  std::string notices;
  EXPECT_EQ(read_for(encoding, "a,b\n3,0.06\n", {.notify = into(notices)}), "a number: 3; b number: 0.06");
  EXPECT_NE(notices.find("'b' has lost the percent signs"), std::string::npos);
}

TEST(TableForModel, WithoutNamesColumnsMatchByPosition) {
  const Encoding encoding = trained_on("7,1,2\n8,3,4\n9,5,6\n", "first");
  EXPECT_EQ(read_for(encoding, "1,2\n"), "column_2 number: 1; column_3 number: 2");
  EXPECT_EQ(read_for(encoding, "7,1,2\n"), "column_2 number: 1; column_3 number: 2; target column_1 number: 7");
  EXPECT_EQ(read_for(encoding, "a,y,b\n1,7,2\n", {.targets = {"y"}}),
            "column_2 number: 1; column_3 number: 2; target column_1 number: 7");
  EXPECT_TRUE(fails_with([&] { return read_for(encoding, "1,2,3,4,5\n"); }, {"takes 2 features"}));
}

TEST(TableForModel, OnlyAClearTotalsRowIsSkipped) {
  const Encoding encoding = trained_on("k,x,y\nPart,1,2\nTotal,2,3\nPart,4,5\nTotal,3,1\n", "y");
  const auto rows = [&](const std::string& text) { return read_table_for(encoding, source_of(text), {}).rows(); };
  EXPECT_EQ(rows("k,x\nTotal,0.3\n"), 1U);
  EXPECT_EQ(rows("k,x\nPart,1\nPart,2\nTotal,3\n"), 3U);
  EXPECT_EQ(rows("k,x\nPart,1\nPart,2\nSum,7\n"), 3U);
  EXPECT_EQ(rows("k,x\nPart,1\nPart,2\nSum,3\n"), 2U);
  EXPECT_EQ(rows("x,k\n1,Part\nTotal,\n"), 1U);
  EXPECT_TRUE(TableChunks(encoding, source_of("k,x\nTotal,0.3\n"), {}, {}).next().has_value());
  std::string many = "k,x\n";
  for (int i = 0; i < 200'000; ++i) many += "Part,2\n";
  EXPECT_EQ(rows(many + "Sum,400000\n"), 200'000U);
  EXPECT_EQ(rows(many + "Sum,2\n"), 200'001U);
}

TEST(TableForModel, NumbersMayNameColumnsOfCategories) {
  const std::string rows = "a,1,2\nb,3,5\na,4,1\nb,2,2\na,7,3\nb,1,9\n";
  std::string notices;
  const Dataset data = read_table(source_of("region,2019,2020\n" + rows), {.notify = into(notices)});
  EXPECT_EQ(data.columns[0].name, "region");
  EXPECT_NE(notices.find("took line 1 for the header"), std::string::npos);
  EXPECT_EQ(read_table(source_of(rows + rows), {}).rows(), 12U);
  EXPECT_EQ(read_table_for(trained_on(rows, "last"), source_of("rare,1,2\n" + rows), {}).rows(), 7U);
}

TEST(TableForModel, ARepeatedNameMatchesIfTrainingRepeatedIt) {
  const std::string file = "x,x,y\n1,5,2\n4,3,7\n";
  EXPECT_EQ(read_for(trained_on(file, "y"), file), "x number: 1 4; x_2 number: 5 3; target y category: 2 7");
  const Encoding single = trained_on("x,y\n1,2\n4,7\n", "y");
  EXPECT_TRUE(fails_with([&] { return read_for(single, file); }, {"several columns named 'x'"}));
  EXPECT_EQ(read_for(single, file, {.ignore = {"2"}}), "x number: 1 4; target y category: 2 7");
}

TEST(TableForModel, ChunksAreBoundedAndKeepRawText) {
  constexpr std::size_t kRows = 120'000;
  std::string file = "id,x,c\n";
  for (std::size_t i = 0; i < kRows; ++i) file += formatted("\" 0{},\"\"\",{},{}\n", i, i, i % 2 == 0 ? "a" : "new");
  const Encoding encoding = trained_on("x,c,y\n1,a,1\n2,b,2\n3,a,4\n", "y");
  TableChunks chunks(encoding, source_of(file), {.threads = 1}, {"id", "x"});
  std::size_t row = 0;
  while (const auto chunk = chunks.next()) {
    EXPECT_LT(chunk->data.rows(), kRows);
    for (std::size_t i = 0; i < chunk->data.rows(); ++i, ++row) {
      ASSERT_EQ(chunk->data.columns[0].numbers[i], row);
      ASSERT_EQ(chunk->kept[0][i], " 0" + std::to_string(row) + ",\"");
      ASSERT_EQ(chunk->kept[1][i], std::to_string(row));
    }
  }
  EXPECT_EQ(row, kRows);
  EXPECT_TRUE(
      fails_with([&] { return TableChunks(encoding, source_of("x,c\n"), {}, {"id"}).next(); }, {"'id' for --keep"}));
}

TEST(TableForModel, NothingButIdentifiersIsRefused) {
  EXPECT_TRUE(fails_with([] { return trained_on("id,y\n1,5\n2,6\n", "y"); }, {"no column to learn from", "--numeric"}));
}

TEST(TableForModel, ATargetOfWordsThatAllDifferIsRefused) {
  std::string file = "x,y\n";
  for (int i = 0; i < 30; ++i) file += formatted("{0},about {0}\n", i);
  EXPECT_TRUE(fails_with([&] { return trained_on(file, "y"); }, {"'y' has 30 different values", "--task"}));
  EXPECT_EQ(fit_encoding(read_table(source_of(file), {.targets = {"y"}}), {.task = Task::classification}).outputs, 30);
}

TEST(TableForModel, AColumnThatWasEmptyHasNoEffectLater) {
  const std::string file = "x,e,y\n1,,2\n3,,5\n4,,1\n";
  EXPECT_EQ(read_for(trained_on(file, "y"), "x,e\n1,now a word\n"), "x number: 1");
  const Encoding kept = fit_encoding(read_table(source_of(file), {.targets = {"y"}, .numeric = {"e"}}), {});
  const Samples samples = encode_features(kept, read_table_for(kept, source_of("x,e\n1,50000\n"), {}));
  EXPECT_EQ(static_cast<const float*>(samples.row(0))[1], 0);
}

TEST(Summary, ShowsKindsGapsAndValues) {
  const DataSummary summary = summarize(
      read_table(source_of("id,x,c,d,y\n1,1,a,2024-01-31,0\n2,,b,2024-02-01,1\n3,4,b,,1\n"), {.targets = {"y"}}));
  EXPECT_EQ(brief_text(summary),
            "3 rows; 1 number (x); 1 category (c); 1 date (d); 1 unused identifier (id); target y");
  EXPECT_EQ(full_text(summary),
            "3 rows\n"
            "column  kind           gaps  values\n"
            "id      identifier        0  not used\n"
            "x       number            1  1 to 4, mean 2.5\n"
            "c       category          0  2 categories: 'b', 'a'\n"
            "d       date              1  2024-01-31 to 2024-02-01\n"
            "y       number            0  target; 0 to 1, mean 0.666667\n");
}

}  // namespace
}  // namespace snapfit::test
