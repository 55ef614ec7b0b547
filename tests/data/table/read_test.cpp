#include <gtest/gtest.h>

#include <random>

#include "data/encoding/columns.hpp"
#include "data/table/dates.hpp"
#include "data/table/numbers.hpp"
#include "data/table/text.hpp"
#include "support/errors.hpp"

namespace snapfit::test {
namespace {

using namespace std::string_literals;

std::string read(const std::string& text, const LoadOptions& options = {}) {
  return shown(read_table(source_of(text), options));
}

testing::AssertionResult refused(const std::string& text, const LoadOptions& options,
                                 std::initializer_list<std::string_view> parts) {
  return fails_with<InputError>([&] { return read(text, options); }, parts);
}

std::string notices_of(const std::string& text, LoadOptions options = {}) {
  std::string notices;
  options.notify = into(notices);
  read(text, options);
  return notices;
}

std::string utf16(std::u16string_view text, bool big) {
  std::string bytes;
  for (const char16_t unit : text)
    bytes += {static_cast<char>(big ? unit >> 8 : unit), static_cast<char>(big ? unit : unit >> 8)};
  return bytes;
}

TEST(Table, EveryDialectGivesTheCleanTable) {
  const std::u16string wide = u"a\tb\ty\r\n1234.5\tSüd\t1\r\n2.25\tNord\t0\r\n";
  const std::vector<std::string> files = {
      "a,b,y\n1234.5,Süd,1\n2.25,Nord,0\n",
      "a,b,y\r\n1234.5,Süd,1\r2.25,Nord,0",
      "\xEF\xBB\xBF\"a\",b,y\r\n1234.5,Süd,1\r\n2.25,Nord,0\r\n",
      "a,b,y\n1234.5,S\374d,1\n2.25,Nord,0\n",
      "a,b,y\n1234.5,Su\u0308d,1\n2.25,Nord,0\n",
      utf16(u"\uFEFF" + wide, false),
      utf16(u"\uFEFF" + wide, true),
      utf16(wide, false),
      "a;b;y\n1.234,5;Süd;1\n2,25;Nord;0\n",
      "sep=;\na;b;y\n1\u00A0234,5;Süd;1\n2,25;Nord;0\n",
      "a|b|y\n1'234.5|Süd|1\n2.25|Nord|0\n",
      "  a      b  y\n1234.5  Süd  1 \n  2.25 \"Nord\"\t0\n",
      "a , b , y\n \"$1,234.50\" , Süd , 1\n$2.25, \"Nord\", 0\n",
      "a,b,y\n\"1234,5\",Süd,1\n\"2,25\",Nord,0\n",
      "a,b,y\n1234.5 kg,Süd,1\n2.25 kg,Nord,0\n",
      "a,b,y,\n1.2345e3,Süd,1,\n\n  \n+2.25,Nord,0,\n,,,\n",
      "Sales report\n\na,b,y\n1234.5,Süd,1\n2.25,Nord,0\n\nSource: the office\n",
      "Sales, by district\nExported,2024-01-31\na,b,y\n1234.5,Süd,1\n2.25,Nord,0\n",
      "Sales,,\n,,\na,b,y\n1234.5,Süd,1\n2.25,Nord,0\nTotal,,1\n",
      "# made by a script\n# a,b,y\n1234.5,Süd,1\n# half way\n2.25,Nord,0\n",
      "a,b,y\nkg,,-\n1234.5,Süd,1\n2.25,Nord,0\n",
      "a,b,y\nkg,,count\n1234.5,Süd,1\n2.25,Nord,0\n",
      "a,b,y\n1234.5,Süd,1\na,b,y\n2.25,Nord,0\n",
      "a,b,y\n1234.5,Süd,1\n\uFEFFa,b,y\n2.25,Nord,0\n(2 rows)\n",
      "a,b,y\nCHF 1'234.5,Süd,1\nCHF 2.25,Nord,0\n",
      ",a,b,notes,y\n,R$ 1234.5,Süd,,1\n,R$2.25,Nord,NA,0\n",
      "```csv\na,b,y\n1234.5,Süd,1\n2.25,Nord,0\n```\n",
  };
  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    EXPECT_EQ(read(file, {.targets = {" Y"}}), "a number: 1234.5 2.25; b category: Süd Nord; target y number: 1 0");
    EXPECT_EQ(read(file), "a number: 1234.5 2.25; b category: Süd Nord; y number: 1 0");
  }
}

TEST(Table, QuotesHoldSeparatorsLinesAndQuotes) {
  EXPECT_EQ(read("a,b\n\"x,\r\ny\",1\n\"say \"\"hi\"\"\",2\n5\" disk,3\n\"a \\\"b\\\"\",4\n\"Big\" Apple,\"5\"\n"),
            "a category: x,\ny say \"hi\" 5\" disk a \"b\" \"Big\" Apple; b number: 1 2 3 4 5");
  EXPECT_TRUE(refused("a,b\n1,x\n2,\"y\n3,z\n4,\"w\"\n", {}, {"t.csv, line 3", "quote"}));
  EXPECT_TRUE(refused("a,b\n\"x\ny\",1\nz,2\nz,3,4\n", {}, {"line 5", "3 cells", "has 2"}));
  EXPECT_TRUE(refused("a,b,c\n1,2,3\n4,5,6\n7,8", {}, {"line 4", "2 cells"}));
}

TEST(Table, HeadersAreToldFromRows) {
  EXPECT_EQ(read("1,2\n3,4\n", {.targets = {"last"}}), "column_1 number: 1 3; target column_2 number: 2 4");
  EXPECT_EQ(read("1.5,a\n2.5,b\n", {.targets = {"2"}}), "column_1 number: 1.5 2.5; target column_2 category: a b");
  EXPECT_EQ(read("1,5;2,5\n3,5;4,5\n"), "column_1 number: 1.5 3.5; column_2 number: 2.5 4.5");
  EXPECT_EQ(read("1.5e+00 2\n3 4\n"), "column_1 number: 1.5 3; column_2 number: 2 4");
  EXPECT_EQ(read("1\n2\n3\n"), "column_1 number: 1 2 3");
  EXPECT_EQ(read("y\n1,5\n2,5\n"), "y number: 1.5 2.5");
  EXPECT_EQ(read("city\nNew York\nRome\nLos Angeles\n"), "city category: New York Rome Los Angeles");
  EXPECT_EQ(read("p,x\ne,x\np,b\n"), "column_1 category: p e p; column_2 category: x x b");
  EXPECT_EQ(read("0,1,2\n0.5,1.5,2.5\n"), "0 number: 0.5; 1 number: 1.5; 2 number: 2.5");
  EXPECT_EQ(read("2019,2020\n1,2\n", {.header = true}), "2019 number: 1; 2020 number: 2");
  EXPECT_EQ(read("a,b\nc,d\n", {.header = false}), "column_1 category: a c; column_2 category: b d");
  EXPECT_EQ(read("\"x\" \"y\"\n\"1\" 5 6\n\"2\" 7 8\n"), "column_1 identifier:; x number: 5 7; y number: 6 8");
  EXPECT_EQ(read("#f00,1\n#0f0,2\n#f00,3\n"), "column_1 category: #f00 #0f0 #f00; column_2 number: 1 2 3");
  EXPECT_EQ(read("Größe,ЦЕНА\n1,2\n", {.targets = {"цена", "GRÖSSE"}}),
            "target ЦЕНА number: 2; target Größe number: 1");
  EXPECT_EQ(read("a,a,y\n1,2,3\n"), "a number: 1; a_2 number: 2; y number: 3");
  EXPECT_TRUE(refused("y,y\n1,2\n", {.targets = {"y"}}, {"several columns named 'y'"}));
  EXPECT_TRUE(refused("a,b\n1,2\n", {.targets = {"c"}}, {"no column 'c' for --target", "'a', 'b'"}));
  EXPECT_TRUE(refused("a,b\n", {}, {"no rows"}));
  EXPECT_TRUE(refused("\n \n", {}, {"no table"}));
}

TEST(Table, GapsDependOnTheColumn) {
  EXPECT_EQ(read("c,n,r\nNA,1,NA\nUS,NA,red\n?,3,None\n,-,N/A\n,?,red\nUS,1,red\n"),
            "c category: NA US _ _ _ US; n number: 1 _ 3 _ _ 1; r category: _ red None _ red red");
  const std::string file = "x,y\n1,Yes\n2,\n3,no\n4,NA\n5,YES\n";
  EXPECT_EQ(read(file, {.targets = {"y"}}), "x number: 1 3 5; target y category: Yes no Yes");
  EXPECT_EQ(notices_of(file, {.targets = {"y"}}), "t.csv: dropped 2 rows with no target\n");
  EXPECT_TRUE(refused("x,y\n1,\n", {.targets = {"y"}}, {"no row has a value for 'y'"}));
}

TEST(Table, AGapAmongNumbersIsOneAmongCategoriesToo) {
  EXPECT_EQ(read("n,c,y\n1,-,none\nnone,none,a\n3,a,a\n", {.targets = {"y"}}),
            "n number: 1 _ 3; c category: - _ a; target y category: none a a");
}

TEST(Table, BooleansMayMixTheirSpellings) {
  const Dataset data = read_table(source_of("b,gene\nY,T\nfalse,t\nyes,N\nNO,T\n"), {});
  EXPECT_EQ(shown(data), "b category: Y false Y false; gene category: T t N T");
  EXPECT_TRUE(holds_booleans(data.columns[0]));
}

TEST(Table, AYearOfTwoFiguresMayStandFirst) {
  std::string file = "d,x\n";
  for (int day = 10; day < 29; ++day) file += formatted("24-01-{},1\n", day);
  EXPECT_TRUE(refused(file, {}, {"line 2", "'24-01-10'", "--date-order ymd"}));
  EXPECT_EQ(read("d,x\n70-01-03,1\n", {.date_order = DateOrder::year_first}), "d date: 2; x number: 1");
  EXPECT_NE(notices_of("d,x\n31/01/24,1\n").find("--date-order ymd"), std::string::npos);
  EXPECT_EQ(notices_of("d,x\n01/31/24,1\n"), "");
}

TEST(Table, ARowOfMeansAndAnEmptyDateAreNoData) {
  EXPECT_EQ(read("c,d,y\na,1970-01-02,1\nb,0000-00-00,2\nAverage,,1.5\n"),
            "c category: a b; d date: 1 _; y number: 1 2");
}

TEST(Table, CodesKeepTheirZeros) {
  EXPECT_EQ(read("c,x\n07,1\n2.5,2\n"), "c number: 7 2.5; x number: 1 2");
  EXPECT_EQ(read("c,x\n007,1\n07,2\n7,3\n=\"07\",4\n"), "c category: 007 07 7 07; x number: 1 2 3 4");
}

TEST(Table, AStrayWordIsNeverSilent) {
  const std::string file = "a,b\n1,1\n2,oops\n3,3\n4,4\n";
  EXPECT_TRUE(refused(file, {}, {"t.csv, line 3", "'oops'", "column 'b'", "--numeric", "--categorical"}));
  EXPECT_EQ(read(file, {.numeric = {"b"}}), "a number: 1 2 3 4; b number: 1 _ 3 4");
  EXPECT_NE(notices_of(file, {.numeric = {"b"}}).find("'oops' on line 3"), std::string::npos);
  EXPECT_EQ(read(file, {.categorical = {"b"}, .ignore = {"a"}}), "b category: 1 oops 3 4");
  EXPECT_NE(notices_of("doors\n2\n4\n5+\n5+\n2\n5+\n4\n").find("'5+' on line 4, so it holds categories"),
            std::string::npos);
  EXPECT_NE(notices_of("d,x\n2024-01-31,1\nsoon,2\n2024-02-01,3\n").find("'soon' on line 3"), std::string::npos);
  EXPECT_TRUE(refused(file, {.categorical = {"b"}, .numeric = {"b"}}, {"both --categorical and --numeric"}));
}

TEST(Table, UnitsAreNeverMixed) {
  EXPECT_TRUE(refused("a,b\n$1,1\n$2,2\n€3,3\n", {}, {"line 4", "'€3'", "another unit", "'$'"}));
  EXPECT_TRUE(refused("a,b\n10%,1\n20%,2\n30,3\n", {}, {"line 4", "'30'", "another unit", "'%'"}));
  EXPECT_TRUE(refused("a,b\n10,1\n20,2\n30%,3\n", {}, {"line 4", "'30%'", "another unit"}));
  EXPECT_EQ(read("a,b\n$1,10%\n2,0\n"), "a number: 1 2; b number: 0.1 0");
  EXPECT_EQ(read("a,b\n\x80 1,1\n2 \x80,2\n"), "a number: 1 2; b number: 1 2");
  EXPECT_EQ(read("a,b\n$1,1\n$2,2\n€3,3\n", {.numeric = {"a"}}), "a number: 1 2 _; b number: 1 2 3");
}

TEST(Table, AmbiguityNamesTheFlagThatSettlesIt) {
  EXPECT_TRUE(refused("a;b\n1.234;1\n2.500;2\n", {}, {"line 2", "'1.234'", "--decimal"}));
  EXPECT_EQ(read("a;b\n1.234;1\n", {.decimal = ','}), "a number: 1234; b number: 1");
  EXPECT_EQ(read("a;b\n1.234;0,5\n"), "a number: 1234; b number: 0.5");
  EXPECT_EQ(read("a,b\n1.234,1\n"), "a number: 1.234; b number: 1");
  EXPECT_TRUE(refused("a;b\n1,5;1\n2,5;2\n3.5;3\n", {}, {"line 4", "--decimal"}));
  EXPECT_TRUE(refused("d,x\n01/02/1970,1\n", {}, {"line 2", "'01/02/1970'", "--date-order"}));
  EXPECT_EQ(read("d,x\n01/02/1970,1\n", {.date_order = DateOrder::month_first}), "d date: 1; x number: 1");
  EXPECT_EQ(read("d,x\n01/02/1970,1\n13/01/1970,2\n"), "d date: 31 12; x number: 1 2");
  EXPECT_TRUE(refused("d,x\n13/01/1970,1\n01/13/1970,2\n", {}, {"line 3", "--date-order"}));
}

TEST(Table, IndexesIdentifiersAndTextAreSetAside) {
  EXPECT_EQ(read(",x,y\n0,5,1\n1,6,0\n"), "column_1 identifier:; x number: 5 6; y number: 1 0");
  EXPECT_NE(notices_of(",x,y\n0,5,1\n1,6,0\n").find("'column_1' is an index"), std::string::npos);
  std::string file = "OrderId,t,store_id,paid,token,remark\n";
  for (int i = 0; i < 30; ++i) file += formatted("{0},{0},{1},{0},k{0},this is row {0} here\n", i, i % 3);
  std::vector<std::string> kinds;
  for (const Column& column : read_table(source_of(file), {}).columns) kinds.emplace_back(kind_name(column.kind));
  EXPECT_EQ(join(kinds), "identifier, number, category, number, identifier, text");
  EXPECT_EQ(read_table(source_of(file), {.numeric = {"OrderId"}}).columns[0].numbers.size(), 30U);
}

TEST(Table, WeightsAndGroupsLeaveTheFeatures) {
  const LoadOptions options{.targets = {"y"}, .weight = "w", .group = "g"};
  const Dataset data = read_table(source_of("x,w,g,y\n1,2,a,1\n2,,b,\n3,0.5,c,3\n"), options);
  EXPECT_EQ(shown(data), "x number: 1 3; target y number: 1 3");
  EXPECT_EQ(data.weights, (std::vector{2.F, 0.5F}));
  EXPECT_EQ(shown(*data.groups), "g category: a c");
  EXPECT_TRUE(refused("x,w,g,y\n1,-2,a,1\n", options, {"weight in row 1"}));
}

TEST(Table, TargetFilesKeepEveryRow) {
  EXPECT_EQ(shown(read_target_table(source_of("1\nNA\n3\n"), {}).front()), "target number: 1 _ 3");
  EXPECT_EQ(shown(read_target_table(source_of("cat\ndog\ncat\n"), {}).front()), "target category: cat dog cat");
  EXPECT_EQ(shown(read_target_table(source_of(",price\n0,7\n1,8\n"), {}).front()), "price number: 7 8");
}

TEST(Table, NumbersAsPeopleWriteThem) {
  const std::vector<std::pair<std::string, double>> good = {{"1,234,567.5", 1234567.5},
                                                            {"12,34,567", 1234567},
                                                            {"(12.5)", -12.5},
                                                            {"12.5-", -12.5},
                                                            {"−3", -3},
                                                            {"-$4", -4},
                                                            {"$-4", -4},
                                                            {"5 €", 5},
                                                            {"12.3%", 0.123},
                                                            {"+.5", 0.5},
                                                            {"1E-3", 0.001},
                                                            {"7.", 7},
                                                            {"0.1 ", 0.1}};
  for (const auto& [text, value] : good) EXPECT_EQ(table::parse_number(text, '.'), value) << text;
  for (const char* text :
       {"1,23", "0,123", "1234,567", "1.2.3", "--1", "inf", "1e999", "0x10", "12-3", "$", "%", "1 2"}) {
    EXPECT_EQ(table::parse_number(text, '.'), std::nullopt) << text;
  }
}

TEST(Table, NumbersOfEveryLengthRoundCorrectly) {
  std::mt19937 random(2);
  std::string file = "x\n";
  std::string quoted = "x,y\n";
  std::string with_commas = "x;y\n0,5;1\n";
  std::vector<double> expected;
  for (int row = 0; row < 60'000; ++row) {
    std::string text = std::to_string(1 + random() % 9);
    for (unsigned digits = random() % 20; digits > 0; --digits) text += static_cast<char>('0' + random() % 10);
    if (row % 5 != 0) text.insert(random() % (text.size() + 1), ".");
    if (row % 3 == 0) text.insert(0, "-");
    if (row % 11 == 0) text += "e-7";
    expected.push_back(std::stod(text));
    file += text + "\n";
    quoted += formatted("\"{}\",\"1\"\n", text);
    std::ranges::replace(text, '.', ',');
    with_commas += text + ";1\n";
  }
  EXPECT_TRUE(read_table(source_of(file), {}).columns[0].numbers == expected);
  EXPECT_TRUE(read_table(source_of(quoted), {}).columns[0].numbers == expected);
  expected.insert(expected.begin(), 0.5);
  EXPECT_TRUE(read_table(source_of(with_commas), {}).columns[0].numbers == expected);
}

TEST(Table, DatesAsPeopleWriteThem) {
  constexpr double kDay = 19753;
  for (const char* text : {"2024-01-31", "2024/1/31", "20240131", "31.01.2024", "31/01/24", "1/31/2024", "31 Jan 2024",
                           "31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024 00:00:00 GMT", "20240131T000000",
                           "2024年1月31日", "1/31/2024 12:00 AM"}) {
    EXPECT_EQ(table::parse_date(text).in(DateOrder::unknown), kDay) << text;
  }
  for (const char* text : {"Wed Jan 31 18:00:00 2024", "Wed Jan 31 18:00:00 UTC 2024", "2024-01-31T18:00:00Z",
                           "2024-01-31 6:00 PM", "2024-01-31 23:30:00.000+05:30", "2024-01-31T13:00-0500"}) {
    EXPECT_EQ(table::parse_date(text).in(DateOrder::unknown), kDay + 0.75) << text;
  }
  EXPECT_EQ(table::parse_date("2024-02").day_first, kDay + 1);
  EXPECT_EQ(table::parse_date("06:00").day_first, 0.25);
  for (const char* text : {"2023-02-29", "1.2.10", "10-14", "May", "Mon", "2024-01-31 x", "1 2 2024", "3.14", ""}) {
    EXPECT_FALSE(table::parse_date(text).is_date()) << text;
  }
}

/// Over a megabyte, so that it spans blocks. What settles three of its columns comes only near the end.
std::string long_table(int rows) {
  std::string file = "n,word,late,when,amount\r\n";
  for (int i = 0; i < rows; ++i) {
    const bool near_end = i > rows - 9;
    file += formatted("{},\"a,\r\n\"\"{}\",{},{}/02/1970,\"1,{}\"\r\n", i, i % 7, near_end ? "x" : "",
                      near_end ? 13 : 1, near_end ? 5 : 250);
  }
  return file;
}

TEST(Table, BlocksAndThreadsChangeNothing) {
  constexpr int kRows = 40'000;
  const Dataset data = read_table(source_of(long_table(kRows)), {.threads = 3});
  ASSERT_EQ(data.rows(), kRows);
  for (int i = 0; i < kRows; ++i) {
    ASSERT_EQ(data.columns[0].numbers[i], i);
    ASSERT_EQ(data.columns[1].levels[data.columns[1].codes[i]], "a,\n\"" + std::to_string(i % 7));
  }
  EXPECT_EQ(data.columns[2].levels, std::vector{"x"s});
  EXPECT_EQ(data.columns[3].numbers[0], 31);
  EXPECT_EQ(data.columns[4].numbers[0], 1.25);
  EXPECT_TRUE(refused(long_table(kRows) + "oops,a,,,\r\n", {}, {formatted("line {}", 2 * kRows + 2), "'oops'"}));
}

TEST(Table, ALateMarkIsThatOfItsColumn) {
  std::string english = "x,y\n";
  std::string german = "x;y\n";
  for (int i = 0; i < 150'000; ++i) {
    english += i == 140'000 ? "\"1,234\",1\n" : "0.5,1\n";
    german += i == 140'000 ? "1.234;1\n" : "0,5;1\n";
  }
  for (const std::string& file : {english, german}) {
    EXPECT_EQ(read_table(source_of(file), {}).columns[0].numbers[140'000], 1234);
  }
}

TEST(Table, ManyCategoriesKeepTheirRows) {
  std::string file = "c,x\n";
  const auto level = [](int row) { return std::string(row % 19, 'a') + std::to_string(row % 30'011) + "z"; };
  for (int i = 0; i < 120'000; ++i) file += level(i / 2) + ",1\n";
  const Column column = read_table(source_of(file), {.categorical = {"c"}}).columns[0];
  EXPECT_EQ(column.levels.size(), 60'000U);
  for (int i = 0; i < 120'000; ++i) ASSERT_EQ(column.levels[column.codes[i]], level(i / 2));
}

TEST(Table, AnEndlessRowMeetsTheLimit) {
  const TextSource endless{"t.csv",
                           [](char* buffer, std::size_t size) { return std::fill_n(buffer, size, 'x') - buffer; }};
  EXPECT_TRUE(fails_with<InputError>([&] { return read_table(endless, {}); }, {"line 1", "longer than 64.0 MiB"}));
}

TEST(Table, RandomTextIsReadOrRefused) {
  const std::vector<std::string> atoms = {",", ",",   ";", "\n", "\n", "\r", "\"",   " ",        "\t",
                                          "1", "2.5", "a", "NA", "#",  "\\", "\xFF", "1/2/2024", "total"};
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string file;
    for (unsigned i = random() % 16; i > 0; --i) file += atoms[random() % atoms.size()];
    try {
      const Dataset data = read_table(source_of(file), {.threads = 1});
      for (const Column& column : data.columns)
        ASSERT_TRUE(column.size() == data.rows() || column.kind > ColumnKind::date) << file;
      ++accepted;
    } catch (const InputError& error) {
      ASSERT_TRUE(std::string_view(error.what()).starts_with("t.csv")) << error.what();
    }
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace snapfit::test
