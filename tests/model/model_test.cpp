// Model text, the graph that it becomes, and initial weights.
#include <algorithm>
#include <cmath>

#include "model/initial_weights.hpp"
#include "support/errors.hpp"
#include "support/random_models.hpp"

namespace snapfit::test {
namespace {

using namespace layers;

testing::AssertionResult is_refused(const std::string& text, std::initializer_list<std::string_view> parts) {
  return fails_with<InputError>([&] { return Network::parse(text); }, parts);
}

TEST(ModelText, MeansWhatTheLayerValuesDo) {
  const Network network = {conv(8, 3, 2, 1), batchnorm(),    residual({conv(8, 1), gelu()}),
                           maxpool(3, 2),    avgpool(2),     globalavgpool(),
                           flatten(),        dropout(0.25F), layernorm(),
                           dense(10),        softmax()};
  const std::string text =
      "conv(8,3,stride=2,pad=1) batchnorm residual(conv(8,1) gelu) maxpool(3,stride=2) avgpool(2) globalavgpool "
      "flatten dropout(0.25) layernorm dense(10) softmax";
  EXPECT_EQ(network.text(), text);
  EXPECT_TRUE(Network::parse(text) == network);
  EXPECT_EQ(Network::parse(" conv( 8, 3, pad = 1, stride=2 ),\n\trelu() ").text(), "conv(8,3,stride=2,pad=1) relu");
  EXPECT_EQ(Network::parse("embed(5,2,7,3)").layers().at(0).embeddings, (std::vector<Embedding>{{5, 2}, {7, 3}}));
}

TEST(ModelText, GivesAnActivationItsArgument) {
  const Network network = {sine(30), elu(), softplus(0.5F), selu(), mish(), prelu()};
  EXPECT_EQ(network.text(), "sin(30) elu softplus(0.5) selu mish prelu");
  EXPECT_TRUE(Network::parse("sin(w=30) elu(1) softplus(beta=0.5) selu mish() prelu") == network);
  EXPECT_TRUE(is_refused("sin(0)", {"'w' must be from"}));
  EXPECT_TRUE(is_refused("elu(-1)", {"'alpha' must be from"}));
  EXPECT_TRUE(is_refused("softplus(1e60)", {"'beta' must be from"}));
  EXPECT_TRUE(is_refused("mish(2)", {"too many"}));
  EXPECT_TRUE(is_refused("prelu(2)", {"too many"}));
}

TEST(ModelText, RandomModelsReadBack) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const std::string text = random_model(seed).model;
    EXPECT_EQ(Network::parse(text).text(), text);
  }
}

TEST(ModelText, AMistakeIsShownWithItsPosition) {
  EXPECT_TRUE(is_refused("dense(8) rleu", {"position 10", "unknown layer 'rleu'", "relu"}));
  EXPECT_TRUE(is_refused("dense(8", {"position 8", "the end", "expected ')'"}));
  EXPECT_TRUE(is_refused("dense(x)", {"position 7", "expected a number"}));
  EXPECT_TRUE(is_refused("dense(nan)", {"position 7", "expected a number"}));
  EXPECT_TRUE(is_refused("relu dense(0)", {"position 6", "from 1"}));
  EXPECT_TRUE(is_refused("dense(2.5)", {"whole number"}));
  EXPECT_TRUE(is_refused("dense(1e30)", {"out of range"}));
  EXPECT_TRUE(is_refused("dense", {"'outputs' is missing"}));
  EXPECT_TRUE(is_refused("dense(8,2)", {"too many"}));
  EXPECT_TRUE(is_refused("conv(8,3,step=2)", {"'step' is unknown"}));
  EXPECT_TRUE(is_refused("dropout(1)", {"below 1"}));
  EXPECT_TRUE(is_refused("residual(relu dens(2))", {"position 15"}));
  EXPECT_TRUE(is_refused("residual()", {"at least one layer"}));
  EXPECT_TRUE(is_refused("relu)", {"position 5", "closes nothing"}));
  EXPECT_TRUE(is_refused(" ", {"no layers"}));
}

TEST(ModelText, HasLimits) {
  std::string nested;
  for (int i = 0; i < 5000; ++i) nested += "residual(";
  EXPECT_TRUE(is_refused(nested, {"nest more than 16"}));
  EXPECT_TRUE(is_refused(std::string(70'000, ' '), {"longer than"}));
}

Graph graph_of(const char* text, const Shape& input, std::optional<Loss> loss = {}) {
  return build_graph(Network::parse(text), input, loss);
}

TEST(Graph, HasPyTorchsShapesAndNames) {
  const Graph graph =
      graph_of("conv(5,3,stride=2,pad=1) batchnorm relu residual(conv(5,1)) maxpool(2) dense(4)", {3, 9, 14});
  const Extent pooled = graph.nodes.back().input;
  EXPECT_EQ((Shape{pooled.channels, pooled.height, pooled.width}), (Shape{5, 2, 3}));
  std::vector<std::pair<std::string, Shape>> tensors;
  int offset = 0;
  for (const ParameterTensor& tensor : graph.tensors) {
    tensors.emplace_back(tensor.name, tensor.shape);
    EXPECT_EQ(tensor.offset, offset);
    offset += tensor.size;
  }
  const decltype(tensors) expected = {
      {"0.weight", {5, 3, 3, 3}},   {"0.bias", {5}},       {"1.weight", {5}},     {"1.bias", {5}},
      {"3.0.weight", {5, 5, 1, 1}}, {"3.0.bias", {5}},     {"5.weight", {4, 30}}, {"5.bias", {4}},
      {"1.running_mean", {5}},      {"1.running_var", {5}}};
  EXPECT_EQ(tensors, expected);
  EXPECT_EQ(graph.trainable, 304);
  EXPECT_EQ(graph.parameters, 314);
}

TEST(Graph, ReadsTwoSizesAsASignalIfALayerIsForSignals) {
  for (const Shape& input : {Shape{9, 128}, Shape{1, 9, 128}}) {
    const Graph graph = graph_of("layernorm residual(maxpool1d(1)) conv1d(4,3,stride=2,pad=1,dilation=5)", input);
    EXPECT_EQ(graph.tensors[0].shape, (Shape{9, 128}));
    EXPECT_EQ(graph.tensors[2].shape, (Shape{4, 9, 3}));
    EXPECT_EQ(graph.outputs(), 4 * 60);
  }
}

TEST(Graph, RefusesSignalsAndPointsThatDoNotFit) {
  const auto refuses = [](const char* text, const Shape& input, const char* cause) {
    return fails_with([&] { return graph_of(text, input); }, {cause});
  };
  EXPECT_TRUE(refuses("conv1d(2,3,dilation=4)", {2, 8}, "spans 9 samples"));
  EXPECT_TRUE(refuses("conv1d(2,3) maxpool(2)", {2, 8}, "use maxpool1d"));
  EXPECT_TRUE(refuses("conv(2,1) avgpool1d(2)", {2, 8}, "use conv1d"));
  EXPECT_TRUE(refuses("dense(9) conv1d(2,3)", {8}, "needs a signal"));
  EXPECT_TRUE(refuses("dense(2) fourier(4)", {2}, "first layer"));
  EXPECT_TRUE(refuses("fourier(4) dense(1)", {3, 4}, "plain features"));
  EXPECT_TRUE(refuses("fourier(4,sigma=0) dense(1)", {3}, "'sigma' must be"));
  EXPECT_TRUE(refuses("hashgrid(4)", {5}, "1 to 4 inputs"));
  EXPECT_TRUE(refuses("hashgrid(4,3)", {2}, "power of two"));
  EXPECT_TRUE(refuses("hashgrid(4,entries=1000)", {2}, "power of two"));
  EXPECT_TRUE(refuses("hashgrid(32,growth=2)", {2}, "finest level"));
  EXPECT_TRUE(refuses("hashgrid(32,8,entries=16777216,base=9999,growth=1)", {4}, "parameters"));
}

TEST(ModelText, OfSignalsAndFieldsIsReadBack) {
  for (const char* text : {"conv1d(8,3,stride=2,pad=1,dilation=4) maxpool1d(3,stride=2) avgpool1d(2)",
                           "fourier(8,sigma=0.1)", "hashgrid(8,4,entries=64,base=3,growth=1.26)", "hashgrid(16,2)"}) {
    EXPECT_EQ(Network::parse(text).text(), text);
  }
}

TEST(Siren, HasItsOwnInitialWeights) {
  const Graph graph = graph_of("dense(400) sin(30) dense(300) sin(10) dense(20)", {2});
  std::vector<float> values(graph.parameters);
  draw_initial_weights(graph, Init::he, 1, values);
  const std::vector<double> bounds = {0.5, std::sqrt(0.5), std::sqrt(6. / 400) / 10, 0.05, std::sqrt(6. / 300) / 10};
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    const auto own = std::span(values).subspan(graph.tensors[i].offset, graph.tensors[i].size);
    EXPECT_NEAR(std::ranges::max(own), bounds[i], 0.05 * bounds[i]) << graph.tensors[i].name;
    EXPECT_NEAR(std::ranges::min(own), -bounds[i], 0.05 * bounds[i]) << graph.tensors[i].name;
  }
}

TEST(Graph, LeavesAFinalSoftmaxOrSigmoidToItsLoss) {
  const auto last_activation = [](const char* text, Loss loss) {
    return graph_of(text, {4}, loss).nodes.back().activation.kind;
  };
  EXPECT_EQ(graph_of("dense(3) softmax", {4}, Loss::cross_entropy).nodes.size(), 1U);
  EXPECT_EQ(last_activation("dense(1) sigmoid", Loss::binary_cross_entropy), Activation::identity);
  EXPECT_EQ(last_activation("dense(1) sigmoid", Loss::mse), Activation::sigmoid);
  EXPECT_TRUE(fails_with([] { return graph_of("dense(3) softmax", {4}, Loss::mse); }, {"softmax", "mse"}));
}

TEST(Graph, ALayerThatDoesNotFitIsNamed) {
  const auto building = [](const char* text, const Shape& input) {
    return [text, &input] { return graph_of(text, input); };
  };
  EXPECT_TRUE(fails_with(building("dense(9) conv(2,3)", {1, 8, 8}), {"layer 2, conv(2,3)", "needs an image"}));
  EXPECT_TRUE(fails_with(building("conv(2,5)", {1, 8, 4}), {"larger than its input of 8x4"}));
  EXPECT_TRUE(fails_with(building("residual(dense(3))", {4}), {"turns 4 into 3"}));
  EXPECT_TRUE(fails_with(building("softmax dense(3)", {4}), {"layer 1", "last layer"}));
  EXPECT_TRUE(fails_with(building("dense(3) embed(2,2)", {4}), {"first layer"}));
  EXPECT_TRUE(fails_with(building("relu", {4}), {"nothing to learn"}));
  EXPECT_TRUE(fails_with(building("dense(100000) dense(100000)", {4}), {"layer 2", "parameters"}));
  EXPECT_TRUE(fails_with(building("conv(1000000,1)", {1, 1000, 1000}), {"more than"}));
  EXPECT_TRUE(fails_with(building("dense(3)", {0}), {"positive"}));
}

class InitialWeights : public testing::Test {
 protected:
  [[nodiscard]] std::vector<float> tensor(const std::string& name, Init init, u64 seed = 1) const {
    std::vector<float> all(graph_.parameters, NAN);
    draw_initial_weights(graph_, init, seed, all);
    const auto found = std::ranges::find(graph_.tensors, name, &ParameterTensor::name);
    return {all.begin() + found->offset, all.begin() + found->offset + found->size};
  }

  static double mean_square(const std::vector<float>& values) {
    double sum = 0;
    for (const float value : values) sum += value * value;
    return sum / static_cast<double>(values.size());
  }

 private:
  Graph graph_ = graph_of("conv(100,3) batchnorm dense(100) dense(100) dense(100) prelu", {20, 4, 4});
};

TEST_F(InitialWeights, HaveTheVarianceOfTheirScheme) {
  struct Fans {
    const char* name;
    double in;
    double out;
  };
  for (const auto& [name, in, out] : {Fans{"0.weight", 180, 900}, Fans{"2.weight", 400, 100}}) {
    EXPECT_NEAR(mean_square(tensor(name, Init::he)) * in / 2, 1, 0.05) << name;
    EXPECT_NEAR(mean_square(tensor(name, Init::xavier)) * (in + out) / 2, 1, 0.05) << name;
    EXPECT_NEAR(mean_square(tensor(name, Init::torch)) * in * 3, 1, 0.05) << name;
    EXPECT_NEAR(std::ranges::min(tensor(name, Init::torch)) * std::sqrt(in), -1, 0.01) << name;
  }
}

TEST_F(InitialWeights, OnlyTorchDrawsBiasesAndNormsStartNeutral) {
  EXPECT_EQ(mean_square(tensor("2.bias", Init::he)), 0);
  EXPECT_GT(mean_square(tensor("2.bias", Init::torch)), 0);
  for (const char* name : {"1.weight", "1.running_var"}) EXPECT_EQ(tensor(name, Init::torch), std::vector(100, 1.F));
  for (const char* name : {"1.bias", "1.running_mean"}) EXPECT_EQ(tensor(name, Init::torch), std::vector(100, 0.F));
}

TEST_F(InitialWeights, SlopesStartAsPyTorchsDo) { EXPECT_EQ(tensor("5.weight", Init::torch), std::vector(100, 0.25F)); }

TEST_F(InitialWeights, DependOnTheSeedAndTheLayerAlone) {
  EXPECT_TRUE(tensor("3.weight", Init::he) == tensor("3.weight", Init::he));
  EXPECT_FALSE(tensor("3.weight", Init::he) == tensor("3.weight", Init::he, 2));
  EXPECT_FALSE(tensor("3.weight", Init::he) == tensor("4.weight", Init::he));
}

}  // namespace
}  // namespace snapfit::test
