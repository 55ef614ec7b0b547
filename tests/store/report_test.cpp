// Pages for awkward names and numbers. The command line's tests cover the sections.
#include <gtest/gtest.h>

#include "store/report/chart.hpp"
#include "train/data.hpp"

namespace snapfit::test {
namespace {

using report::Html;

testing::AssertionResult shows(const std::string& markup, std::string_view part) {
  if (markup.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "there is no " << part << " in " << markup;
}

std::string page_of(const Evaluation& evaluation, const Dataset* rows = nullptr) {
  return to_html({.evaluation = &evaluation, .rows = rows});
}

TEST(Report, TextIsUtf8AndCannotTurnWhatFollowsIt) {
  EXPECT_EQ(Html("{}", "caf\xe9").markup(), "café");
  const std::string right_to_left = {'\xE2', '\x80', '\xAE'};
  EXPECT_EQ(Html("{}", "a" + right_to_left + "b – שלום").markup(), "a\uFFFDb – שלום");
}

TEST(Report, ALongCellHasItsWholeTextAsATooltip) {
  const std::string name = std::string(50, 'a') + '"';
  const std::string markup = report::table({{"short"}, {name}}).markup();
  EXPECT_TRUE(shows(markup, "<th>short</th>"));
  EXPECT_TRUE(shows(markup, "<td title=\"" + std::string(50, 'a') + "&quot;\">"));
}

TEST(Report, TicksFarFromZeroCountFromTheFirst) {
  const report::Series series = {.points = {{1.7e9, 0}, {1.7e9 + 50, 1}}};
  const std::string markup = report::chart({.label = "time"}, {.label = "share"}, {series}).markup();
  for (const char* text : {">time, from 1700000000<", ">+0<", ">+50<", ">share<"}) EXPECT_TRUE(shows(markup, text));
}

TEST(Report, AMistakeHasTheDigitsThatShowIt) {
  const std::string page = page_of({.predictions = {.rows = 3},
                                    .actual = {47.60621, 1234567, 0},
                                    .predicted = {47.60988, 1230000.25, 0.123456},
                                    .errors = {1, 1, 1}});
  for (const char* cells : {">47.60621</td><td>47.60988<", ">1234567</td><td>1230000<", ">0</td><td>0.1235<"}) {
    EXPECT_TRUE(shows(page, cells));
  }
}

TEST(Report, ClassNamesAreTurnedWhenTheyDoNotFitAboveTheMatrix) {
  const Dataset data = blobs(30);
  Evaluation evaluation = evaluate(fit("dense(3)", data).model, data);
  EXPECT_TRUE(shows(page_of(evaluation), "class=\"level\""));
  for (ClassScore& score : evaluation.classes) score.name.append(40, 'a');
  EXPECT_TRUE(shows(page_of(evaluation), "class=\"turned\""));
}

TEST(Report, APictureNamesItsFile) {
  Dataset data = pictures(4, {1, 2, 2});
  Evaluation evaluation = evaluate(fit("dense(2)", data).model, data);
  evaluation.actual[2] = 1 - evaluation.predicted[2];
  evaluation.errors[2] = 1;
  EXPECT_TRUE(shows(page_of(evaluation, &data), "title=\"row 3\""));
  data.files = {"a.png", "b.png", "<c>.png", "d.png"};
  EXPECT_TRUE(shows(page_of(evaluation, &data), "title=\"&lt;c&gt;.png\""));
}

}  // namespace
}  // namespace snapfit::test
