#include <algorithm>
#include <random>

#include "absl/strings/str_format.h"
#include "headrace/base/file.h"
#include "headrace/cli/arguments.h"
#include "headrace/cli/profile_report.h"
#include "headrace/model/likely_signature.h"
#include "headrace/runtime/runtime.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace::cli {
namespace {

using Clock = Profile::Clock;

double SecondsSince(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// Floats are random, since zeros can take a shorter path. Integers are zero, which is the one id that every table has.
Tensor MadeUp(const TensorSpec& input, int64_t batch) {
  const PartialShape shape =
      input.shape.rank() > 0 && !input.shape[0].known() ? input.shape.With(0, batch) : input.shape;
  if (!shape.known())
    throw InvalidArgument("the input ", Quote(input.name), " has the shape ", input.shape, "; give it with --input");
  Tensor tensor = Tensor::Zeros(input.dtype, shape.ToShape());
  if (!IsFloating(input.dtype)) return tensor;
  std::mt19937 random(0);
  std::normal_distribution<float> normal;
  Dispatch(kFloats + kNarrowFloats, input.dtype,
           [&]<class T>() { std::ranges::generate(tensor.values<T>(), [&] { return T(normal(random)); }); });
  return tensor;
}

std::string Percentiles(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const auto at = [&](double share) {
    return 1e6 * seconds[static_cast<size_t>(share * static_cast<double>(seconds.size() - 1))];
  };
  return absl::StrFormat("%d runs (us): min %.1f, median %.1f, p90 %.1f, p99 %.1f, max %.1f\n", seconds.size(), at(0),
                         at(0.5), at(0.9), at(0.99), at(1));
}

}  // namespace

void Bench(const BenchArguments& arguments) {
  constexpr size_t kMostRuns = 1'000'000;
  constexpr size_t kMostProfiledRuns = 100;
  const Clock::time_point start = Clock::now();
  const Model model = Load(arguments.session);
  const double load_seconds = SecondsSince(start);

  const NamedTensors given = GivenInputs(model, arguments.session);
  std::vector<std::string> names;
  for (const auto& [name, tensor] : given) names.push_back(name);
  const ModelSignature signature = model.Select(arguments.session.signature, names, arguments.session.outputs);
  std::vector<Tensor> feeds;
  for (const TensorSpec& input : signature.inputs) {
    const Tensor value = given.contains(input.name) ? given.at(input.name) : input.default_value;
    feeds.push_back(value.valid() ? value : MadeUp(input, arguments.batch_size));
  }
  const std::shared_ptr<const PreparedCall> call = model.runtime()->Prepare(RequestOf(signature));
  const auto time_one = [&] {
    const Clock::time_point before = Clock::now();
    call->Run(feeds);
    return SecondsSince(before);
  };
  const double first_seconds = time_one();
  Print(absl::StrFormat("load %.1f ms, first run %.1f ms, %d threads\n", 1e3 * load_seconds, 1e3 * first_seconds,
                        model.runtime()->options().threads));

  std::vector<double> seconds;
  const Clock::time_point timing = Clock::now();
  while (seconds.empty() || (SecondsSince(timing) < arguments.seconds && seconds.size() < kMostRuns))
    seconds.push_back(time_one());
  Print(Percentiles(seconds));

  const auto profile_runs = [&](size_t runs, Profile& profile) {
    const Profile::Scope scope(&profile);
    for (size_t run = 0; run < runs; ++run) call->Run(feeds);
  };
  if (arguments.profile) {
    Profile profile;
    const size_t runs = std::min(seconds.size(), kMostProfiledRuns);
    profile_runs(runs, profile);
    Print("\n" + ProfileTable(profile, static_cast<int64_t>(runs)));
  }
  if (!arguments.trace.empty()) {
    Profile profile;
    profile_runs(1, profile);
    WriteFile(arguments.trace, ChromeTrace(profile));
  }
}

}  // namespace headrace::cli
