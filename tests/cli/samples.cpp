#include <png.h>

#include <array>
#include <cstdint>
#include <random>

#include "cli/workspace.hpp"
#include "core/format.hpp"

namespace snapfit::test {
namespace {

class Dice {
 public:
  int below(int limit) { return static_cast<int>(engine_() % static_cast<unsigned>(limit)); }
  float share() { return static_cast<float>(below(1000)) / 1000; }

 private:
  std::mt19937 engine_{1};
};

std::string idx_header(std::initializer_list<int> sizes) {
  std::string header = {0, 0, 8, static_cast<char>(sizes.size())};
  for (const int size : sizes) header += {0, 0, static_cast<char>(size >> 8), static_cast<char>(size)};
  return header;
}

/// Each class is a bright band at its own height.
void write_idx(const ScratchFolder& folder, const std::string& prefix, int rows, Dice& dice) {
  constexpr int kSide = 28;
  std::string images = idx_header({rows, kSide, kSide});
  std::string labels = idx_header({rows});
  for (int row = 0; row < rows; ++row) {
    labels += static_cast<char>(row % 10);
    for (int y = 0; y < kSide; ++y)
      images.append(kSide, static_cast<char>(dice.below(40) + (y / 2 - 4 == row % 10 ? 200 : 0)));
  }
  for (const std::string name : {"mnist/", "fashion-mnist/"}) {
    folder.write(name + prefix + "-images-idx3-ubyte", images);
    folder.write(name + prefix + "-labels-idx1-ubyte", labels);
  }
}

std::string houses(int rows, Dice& dice) {
  constexpr std::array kDistricts = {"north", "south", "old town"};
  std::string text = "id,rooms,area,district,built,garden,agent,weight,price\n";
  for (int row = 0; row < rows; ++row) {
    const int rooms = 1 + dice.below(6);
    const int area = 30 + dice.below(150);
    const int district = dice.below(3);
    const int year = 1950 + dice.below(70);
    const int price = 2000 * area + 9000 * rooms + 40'000 * district + dice.below(9000);
    text += formatted("H{:04},{},{},{},{}-03-15,{},agent {},{},{}\n", row, rooms, area, kDistricts[district], year,
                      (area + year) % 2 == 0 ? "yes" : "no", row % 12, 1 + row % 3, price);
  }
  return text;
}

std::string flowers(Dice& dice) {
  constexpr std::array kSpecies = {"setosa", "versicolor", "virginica"};
  std::string text = "sepal_length,sepal_width,petal_length,petal_width,species\n";
  for (int row = 0; row < 150; ++row) {
    const int kind = row % 3;
    for (const int slope : {0, 0, 2, 1})
      text += formatted("{:.2f},", 1 + dice.share() + static_cast<float>(slope * kind));
    text += formatted("{}\n", kSpecies[kind]);
  }
  return text;
}

void write_numbers(const ScratchFolder& folder, const char* npy, const char* text_file, std::string_view shape,
                   const std::vector<float>& values) {
  const std::string header =
      formatted("{:<117}\n", formatted("{{'descr': '<f4', 'fortran_order': False, 'shape': {}}}", shape));
  const std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  folder.write(npy, std::string("\x93NUMPY\1\0\x76\0", 10) + header + bytes);
  std::string text;
  for (const float value : values) text += formatted("{}\n", value);
  folder.write(text_file, text);
}

void write_arrays(const ScratchFolder& folder, Dice& dice) {
  std::vector<float> features(100 * 50);
  for (float& value : features) value = dice.share();
  std::vector<float> targets(100);
  for (std::size_t row = 0; row < targets.size(); ++row) targets[row] = 3 * features[row * 50] - features[row * 50 + 1];
  write_numbers(folder, "x.npy", "features.txt", "(100, 50)", features);
  write_numbers(folder, "y.npy", "targets.txt", "(100,)", targets);
}

/// Cats are red and dogs are green.
void write_photo(const ScratchFolder& folder, const std::string& name, int channel, Dice& dice) {
  constexpr int kSide = 32;
  std::vector<std::uint8_t> pixels(kSide * kSide * 3);
  for (std::size_t i = 0; i < pixels.size(); ++i)
    pixels[i] = static_cast<std::uint8_t>(dice.below(60) + (std::cmp_equal(i % 3, channel) ? 190 : 0));
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = kSide,
                     .height = kSide,
                     .format = PNG_FORMAT_RGB,
                     .flags = PNG_IMAGE_FLAG_FAST};
  ASSERT_NE(png_image_write_to_file(&image, folder.write(name, "").c_str(), 0, pixels.data(), 0, nullptr), 0);
}

}  // namespace

void write_samples(const ScratchFolder& folder) {
  Dice dice;
  write_idx(folder, "train", 200, dice);
  write_idx(folder, "t10k", 50, dice);
  folder.write("houses.csv", houses(200, dice));
  folder.write("new.csv", houses(20, dice));
  folder.write("flowers.csv", flowers(dice));
  write_arrays(folder, dice);
  for (int i = 0; i < 20; ++i)
    write_photo(folder, formatted("photos/{}/{}.png", i % 2 == 0 ? "cat" : "dog", i), i % 2, dice);
  write_photo(folder, "cat.png", 0, dice);
  folder.write("bench/workloads.json", read_file(source_path("bench/workloads.json")));
}

}  // namespace snapfit::test
