#include "headrace/base/file_policy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_split.h"

namespace headrace {
namespace {

// Empty if the path cannot be resolved.
std::string Resolve(std::string_view path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  return error ? "" : std::filesystem::weakly_canonical(absolute, error).string();
}

bool IsWithin(std::string_view path, std::string_view root) {
  if (root.ends_with('/')) root.remove_suffix(1);
  return path.starts_with(root) && (path.size() == root.size() || path[root.size()] == '/');
}

}  // namespace

FilePolicy FilePolicy::FromEnvironment() {
  FilePolicy policy;
  for (const auto& [access, variable] :
       {std::pair(Access::kRead, "HEADRACE_ALLOW_READ"), std::pair(Access::kWrite, "HEADRACE_ALLOW_WRITE")}) {
    const char* folders = std::getenv(variable);
    if (folders == nullptr) continue;
    for (const auto folder : absl::StrSplit(folders, ':', absl::SkipEmpty())) policy.Allow(access, std::string(folder));
  }
  return policy;
}

void FilePolicy::Allow(Access access, const std::string& path) {
  std::string root = Resolve(path);
  if (root.empty()) return;
  if (access == Access::kWrite) writable_.push_back(root);
  readable_.push_back(std::move(root));
}

void FilePolicy::AllowName(std::string path) { names_.push_back(std::move(path)); }

bool FilePolicy::Allows(Access access, std::string_view path) const {
  if (path.find('\0') != std::string_view::npos) return false;
  if (access == Access::kRead && std::ranges::find(names_, path) != names_.end()) return true;
  const std::string resolved = Resolve(path);
  return !resolved.empty() && std::ranges::any_of(access == Access::kRead ? readable_ : writable_,
                                                  [&](const std::string& root) { return IsWithin(resolved, root); });
}

bool FedPathCovers(std::string_view fed, std::string_view path) {
  if (fed.empty() || !path.starts_with(fed)) return false;
  const std::string_view rest = path.substr(fed.size());
  if (rest.find("..") != std::string_view::npos || rest.find('\0') != std::string_view::npos) return false;
  constexpr std::array<std::string_view, 3> kCheckpointParts = {".index", ".data-", "_temp"};
  return rest.empty() || std::ranges::any_of(kCheckpointParts, [&](auto part) { return rest.starts_with(part); });
}

}  // namespace headrace
