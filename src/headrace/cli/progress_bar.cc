#include "headrace/cli/progress_bar.h"

#include <algorithm>
#include <cstdio>

namespace headrace::cli {

ProgressBar::~ProgressBar() {
  if (drawn_ != start_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::Update(const ScoreProgress& progress) {
  constexpr std::chrono::milliseconds kInterval{100};
  constexpr int kWidth = 24;
  if (Clock::now() - drawn_ < kInterval) return;
  drawn_ = Clock::now();
  const double seconds = std::chrono::duration<double>(drawn_ - start_).count();
  std::string line =
      StrCat(progress.rows, " rows, ", static_cast<int64_t>(static_cast<double>(progress.rows) / seconds), " a second");
  if (progress.fraction > 0) {
    const double fraction = std::min(progress.fraction, 1.0);
    const auto filled = static_cast<size_t>(fraction * kWidth);
    line =
        StrCat("[", std::string(filled, '#'), std::string(kWidth - filled, ' '), "] ", static_cast<int>(100 * fraction),
               "%, ", line, ", ", static_cast<int64_t>(seconds * (1 - fraction) / fraction), " s left");
  }
  std::fprintf(stderr, "\r%s\033[K", line.c_str());
}

}  // namespace headrace::cli
