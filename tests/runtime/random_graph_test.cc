#include <gtest/gtest.h>

#include "tests/each_isa.h"
#include "tests/graph_maker.h"

namespace headrace {
namespace {

// Grows a graph of float matrices, each [batch, some width], from the ops that rules and the planner care about.
class RandomGraph {
 public:
  explicit RandomGraph(int seed) : random_(seed) {
    for (int i = 0; i < 2; ++i) {
      const int width = Width();
      inputs.push_back(
          {maker.Feed(DataType::kFloat, seed % 4 == 0 ? PartialShape() : PartialShape{Dim(), width}), width});
    }
    matrices_ = inputs;
    for (int steps = 3 + Pick(20); steps > 0; --steps) matrices_.push_back(Grow());
    fetches = {matrices_.back().name};
    for (int more = Pick(3); more > 0; --more) fetches.push_back(Any().name);
  }

  struct Matrix {
    std::string name;
    int width;
  };

  GraphMaker maker;
  std::vector<Matrix> inputs;
  std::vector<std::string> fetches;

 private:
  int Pick(int count) { return static_cast<int>(random_() % count); }
  int Width() { return std::array{1, 3, 8, 17, 40, 150}[Pick(6)]; }
  std::string Weights(const Shape& shape) { return maker.Const(RandomFloats(shape, random_)); }
  std::string Int(int value) { return maker.Const(Tensor::Scalar(value)); }

  // Mostly the latest, so that chains form.
  Matrix Any() { return Pick(3) > 0 ? matrices_.back() : matrices_[Pick(static_cast<int>(matrices_.size()))]; }

  std::string Operand(int width) {
    const Matrix other = matrices_[Pick(static_cast<int>(matrices_.size()))];
    if (Pick(3) > 0 && (other.width == width || other.width == 1)) return other.name;
    return Weights(std::array{Shape{}, Shape{width}, Shape{1, width}}[Pick(3)]);
  }

  Matrix Grow() {
    const auto [x, width] = Any();
    switch (Pick(12)) {
      case 0:
      case 1: {
        const int columns = Width();
        const std::string scaled =
            maker.Op("Mul", {Weights({width, columns}), maker.Const(Tensor::Scalar(1.0F / static_cast<float>(width)))});
        return {maker.Op("MatMul", {x, scaled}), columns};
      }
      case 2:
        return {maker.Op("BiasAdd", {x, Weights({width})}), width};
      case 3:
        return {maker.Op(std::array{"Relu", "Relu6", "Tanh", "Sigmoid", "Softmax", "Identity"}[Pick(6)], {x}), width};
      case 4: {
        const Matrix other = Any();
        return {maker.Op("ConcatV2", {other.name, x, Int(1)}), width + other.width};
      }
      case 5: {
        const int first = Pick(width);
        const std::vector inputs_of_slice = {x, maker.Ints({0, first}), maker.Ints({0, 0}), maker.Ints({1, 1})};
        return {maker.Op("StridedSlice", inputs_of_slice, {{"begin_mask", 1}, {"end_mask", 3}}), width - first};
      }
      case 6:
        return {maker.Op("GatherV2", {x, maker.Ints({Pick(width), Pick(width), Pick(width)}), Int(1)}), 3};
      case 7: {
        const std::string pair = maker.Op("Pack", {maker.Op("Tanh", {x}), maker.Op("Sigmoid", {x})}, {{"axis", 1}});
        const std::string rows = maker.Op("GatherV2", {maker.Op("Shape", {x}), Int(0), Int(0)});
        return {maker.Op("Reshape", {pair, maker.Op("Pack", {rows, Int(2 * width)})}), 2 * width};
      }
      case 8: {
        // Both arms agree where the comparison is a tie, so rounding cannot flip the result.
        const std::string other = Operand(width);
        return {maker.Op("SelectV2", {maker.Op("Less", {x, other}), x, other}), width};
      }
      default: {
        std::vector operands = {x, Operand(width)};
        if (Pick(2) == 0) std::swap(operands[0], operands[1]);
        return {maker.Op(std::array{"AddV2", "AddV2", "Sub", "Mul", "Maximum", "Minimum"}[Pick(6)], operands), width};
      }
    }
  }

  std::mt19937 random_;
  std::vector<Matrix> matrices_;
};

TEST(RandomGraphs, GiveTheSameResultsOptimisedAndPlain) {
  ForEachIsa([] {
    for (int seed = 0; seed < 250; ++seed) {
      const RandomGraph graph(seed);
      const Runtime plain(graph.maker.graph, {.threads = 1, .compile = {.optimize = false}});
      const Runtime optimised(graph.maker.graph, {.threads = 3});
      std::mt19937 random(seed);
      for (const int64_t rows : {5, 1, seed % 5 == 0 ? 700 : 13, 0, 5}) {
        Runtime::NamedTensors feeds;
        for (const auto& [name, width] : graph.inputs) feeds.emplace_back(name, RandomFloats({rows, width}, random));
        const std::vector<Tensor> wanted = plain.Run(feeds, graph.fetches);
        ASSERT_TRUE(std::ranges::equal(optimised.Run(feeds, graph.fetches), wanted, Close))
            << "seed " << seed << ", " << rows << " rows";
      }
    }
  });
}

}  // namespace
}  // namespace headrace
