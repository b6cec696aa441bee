#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "headrace/base/parallel.h"
#include "headrace/runtime/executable.h"
#include "tests/graph_maker.h"

namespace headrace {
namespace {

// y = relu(x w + b) with w in a variable.
class DenseModel : public testing::Test {
 protected:
  DenseModel() {
    x_ = maker_.Feed(DataType::kFloat, {Dim(), 64});
    const std::string handle =
        maker_.Op("VarHandleOp", {}, {{"dtype", DataType::kFloat}, {"shape", PartialShape{64, 48}}});
    weights_ = maker_.Feed(DataType::kFloat, {64, 48});
    assign_ = maker_.Op("AssignVariableOp", {handle, weights_});
    product_ = maker_.Op("MatMul", {x_, maker_.Op("ReadVariableOp", {handle}, {{"dtype", DataType::kFloat}})});
    y_ = maker_.Op("Relu", {maker_.Op("BiasAdd", {product_, maker_.Const(RandomFloats({48}, random_))})});
    runtime_ = std::make_unique<Runtime>(maker_.graph, SessionOptions{.threads = 3});
    runtime_->Run({{weights_, RandomFloats({64, 48}, random_)}}, {}, {assign_});
  }

  Tensor Predict(const Tensor& x) const { return runtime_->Run({{x_, x}}, {y_})[0]; }

  std::mt19937 random_{1};
  GraphMaker maker_;
  std::string x_, weights_, assign_, product_, y_;
  std::unique_ptr<Runtime> runtime_;
};

TEST_F(DenseModel, CompilesToOneInstructionThatIsProvenRowWise) {
  const auto program =
      runtime_->Prepare({{x_}, {y_}})->Compile(std::array{FeedSpec{DataType::kFloat, {Dim::Batch(), 64}}});
  ASSERT_EQ(program->instructions.size(), 1U);
  EXPECT_EQ(program->instructions[0].origin.name, product_);
  EXPECT_EQ(program->rows.kind, RowUse::Kind::kIndependent);
}

TEST_F(DenseModel, ARowsResultIsTheSameInAnyBatch) {
  const Tensor x = RandomFloats({3000, 64}, random_);
  const Tensor all = Predict(x);
  for (const int64_t rows : {0, 1, 2, 7, 100, 1001})
    EXPECT_TRUE(Identical(Predict(x.Rows(5, 5 + rows)), all.Rows(5, 5 + rows))) << rows;
}

TEST_F(DenseModel, AWriteToAFrozenVariableIsSeenEveryTime) {
  const Tensor x = RandomFloats({2, 64}, random_);
  for (int round = 0; round < 6; ++round) {
    const Tensor weights = RandomFloats({64, 48}, random_);
    runtime_->Run({{weights_, weights}}, {}, {assign_});
    Runtime fresh(maker_.graph);
    fresh.Run({{weights_, weights}}, {}, {assign_});
    EXPECT_TRUE(Close(Predict(x), fresh.Run({{x_, x}}, {y_})[0])) << round;
  }
}

TEST_F(DenseModel, AnErrorNamesTheUsersNodeAndTheSessionGoesOn) {
  try {
    Predict(RandomFloats({2, 5}, random_));
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.message(),
              StrCat("node '", product_, "' (MatMul): the shapes [2,5] and [64,48] cannot be multiplied"));
  }
  EXPECT_EQ(Predict(RandomFloats({2, 64}, random_)).shape(), Shape({2, 48}));
}

TEST_F(DenseModel, ManyThreadsShareASession) {
  const Tensor x = RandomFloats({2000, 64}, random_);
  const Tensor all = Predict(x);
  std::atomic<int> wrong{0};
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 12; ++thread) {
      threads.emplace_back([&, thread] {
        for (int64_t rows = 1 + thread; rows < 2000; rows += 97)
          wrong += Identical(Predict(x.Rows(0, rows)), all.Rows(0, rows)) ? 0 : 1;
      });
    }
  }
  EXPECT_EQ(wrong, 0);
}

TEST_F(DenseModel, RunsInTheChildOfAForkThatInterruptsOtherThreads) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "the sanitizers' own locks do not survive a fork of a process with threads";
#endif
  const Tensor x = RandomFloats({2000, 64}, random_);
  const Tensor all = Predict(x);
  const std::jthread busy([&](const std::stop_token& stop) {
    for (int64_t rows = 1; !stop.stop_requested(); rows = rows % 1999 + 1) Predict(x.Rows(0, rows));
  });
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(Identical(Predict(x), all) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST_F(DenseModel, AWatcherSeesATensorThatWouldBeFusedAway) {
  struct Counter : Watcher {
    Probe Watch(const std::string& tensor) override {
      return tensor == wanted ? [this](const Tensor& value) { elements += value.size(); } : Probe();
    }
    std::string wanted;
    std::atomic<int64_t> elements{0};
  };
  const auto counter = std::make_shared<Counter>();
  counter->wanted = product_ + ":0";
  const Tensor x = RandomFloats({5, 64}, random_);
  EXPECT_EQ(runtime_->Prepare({{x_}, {y_}}, counter)->Run(std::span(&x, 1))[0].shape(), Shape({5, 48}));
  Predict(x);
  EXPECT_EQ(counter->elements, 5 * 48);
}

TEST_F(DenseModel, RewritesCanBeStoppedAfterAnyNumber) {
  std::vector<size_t> sizes;
  for (const int64_t most : {0, 2, 3}) {
    Runtime limited(maker_.graph, {.compile = {.max_rewrites = most}});
    limited.Run({{weights_, RandomFloats({64, 48}, random_)}}, {}, {assign_});
    sizes.push_back(limited.Prepare({{x_}, {y_}})
                        ->Compile(std::array{FeedSpec{DataType::kFloat, {Dim::Batch(), 64}}})
                        ->instructions.size());
  }
  EXPECT_EQ(sizes, (std::vector<size_t>{3, 2, 1}));
}

TEST(Runtime, AnErrorInABlockOfRowsHasTheCallersRowNumber) {
  std::mt19937 random(2);
  GraphMaker maker;
  const std::string ids = maker.Feed(DataType::kInt32, {Dim()});
  const std::string rows = maker.Op("Tanh", {maker.Op("Gather", {maker.Const(RandomFloats({4, 64}, random)), ids})});
  Tensor fed = Tensor::Zeros(DataType::kInt32, {20'000});
  fed.values<int32_t>()[15'000] = 4;
  try {
    Runtime(maker.graph, {.threads = 2}).Run({{ids, fed}}, {rows});
    FAIL();
  } catch (const Error& error) {
    EXPECT_TRUE(error.message().ends_with("indices[15000] is 4, but params has 4 rows")) << error.message();
  }
}

TEST(Runtime, AVeryDeepGraphNeedsNoDeepStack) {
  GraphMaker maker;
  const std::string x = maker.Feed(DataType::kInt32, {});
  const std::string one = maker.Const(Tensor::Scalar(1));
  std::string last = x;
  for (int i = 0; i < 30'000; ++i) last = maker.Op("AddV2", {last, one});
  EXPECT_EQ(Runtime(maker.graph).Run({{x, Tensor::Scalar(5)}}, {last})[0].scalar<int32_t>(), 30'005);
}

TEST(ParallelTasks, RunsEachOnceAndThrowsTheFirstError) {
  const ScopedThreads threads(4);
  for (int round = 0; round < 200; ++round) {
    std::vector<int> counts(50);
    ParallelTasks(50, [&](int64_t i) { ++counts[i]; });
    ASSERT_EQ(counts, std::vector<int>(50, 1));
    try {
      ParallelTasks(50, [](int64_t i) {
        if (i >= 20) throw InvalidArgument(i);
      });
      FAIL();
    } catch (const Error& error) {
      ASSERT_EQ(error.message(), "20");
    }
  }
}

}  // namespace
}  // namespace headrace
