#include "headrace/cli/profile_report.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace headrace::cli {
namespace {

double Microseconds(Profile::Clock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

struct Total {
  const Profile::Label* label = nullptr;
  double microseconds = 0;
  double multiplies = 0;
  double bytes = 0;
  int64_t calls = 0;
};

// The time of a call is its own, without the instructions that ran inside it.
std::vector<Total> Totals(const Profile& profile) {
  std::map<const Profile::Label*, Total> totals;
  std::map<int, std::vector<const Profile::Event*>> outermost;
  for (const Profile::Event& event : profile.events()) {
    Total& total = totals[event.label];
    total = {event.label, total.microseconds + Microseconds(event.duration), total.multiplies + event.multiplies,
             total.bytes + static_cast<double>(event.bytes), total.calls + 1};
    std::vector<const Profile::Event*>& earlier = outermost[event.thread];
    for (; !earlier.empty() && earlier.back()->start >= event.start; earlier.pop_back())
      total.microseconds -= Microseconds(earlier.back()->duration);
    earlier.push_back(&event);
  }
  std::vector<Total> sorted;
  for (const auto& [label, total] : totals) sorted.push_back(total);
  std::ranges::sort(sorted, std::greater(), &Total::microseconds);
  return sorted;
}

std::string Rate(double amount, double microseconds) {
  return amount > 0 ? absl::StrFormat("%.1f", amount / microseconds / 1e3) : "";
}

}  // namespace

std::string ProfileTable(const Profile& profile, int64_t runs) {
  const std::vector<Total> totals = Totals(profile);
  double all = 0;
  for (const Total& total : totals) all += total.microseconds;
  std::string text = absl::StrFormat("%10s %6s %6s %8s %7s  %-24s %s\n", "us", "share", "calls", "GFLOP/s", "GB/s",
                                     "instruction", "node");
  for (const Total& total : totals) {
    text += absl::StrFormat("%10.2f %5.1f%% %6d %8s %7s  %-24s %s\n", total.microseconds / static_cast<double>(runs),
                            100 * total.microseconds / all, total.calls / runs,
                            Rate(2 * total.multiplies, total.microseconds), Rate(total.bytes, total.microseconds),
                            std::string(total.label->op), absl::Utf8SafeCHexEscape(total.label->node));
  }
  return text;
}

std::string ChromeTrace(const Profile& profile) {
  nlohmann::json events = nlohmann::json::array();
  Profile::Clock::time_point first = Profile::Clock::time_point::max();
  for (const Profile::Event& event : profile.events()) first = std::min(first, event.start);
  for (const Profile::Event& event : profile.events()) {
    events.push_back({{"name", event.label->node},
                      {"cat", event.label->op},
                      {"ph", "X"},
                      {"ts", Microseconds(event.start - first)},
                      {"dur", Microseconds(event.duration)},
                      {"pid", 1},
                      {"tid", event.thread}});
  }
  return nlohmann::json{{"traceEvents", events}}.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace headrace::cli
