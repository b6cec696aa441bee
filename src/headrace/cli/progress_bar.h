#pragma once

#include <chrono>

#include "headrace/model/score_csv.h"

namespace headrace::cli {

// A line on standard error that shows how far a job is, and is wiped at the end. A short job never shows it.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void Update(const ScoreProgress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_ = start_;
};

}  // namespace headrace::cli
