#include "headrace/ops/registry.h"

#include <algorithm>
#include <atomic>
#include <memory>

namespace headrace {
namespace {

struct Entry {
  const OpDef* op = nullptr;
  mutable std::atomic<const Signature*> signature{nullptr};
};

// Sorted by name. It is built as the library loads, so that no thread, and no fork, can find it half built.
const std::vector<Entry>& entries = *[] {
  const std::vector<const OpDef*> ops = AllOps();
  auto* sorted = new std::vector<Entry>(ops.size());
  for (size_t i = 0; i < ops.size(); ++i) (*sorted)[i].op = ops[i];
  return sorted;
}();

const Entry* FindEntry(std::string_view name) {
  const auto found = std::ranges::lower_bound(entries, name, {}, [](const Entry& entry) { return entry.op->name; });
  return found != entries.end() && found->op->name == name ? &*found : nullptr;
}

}  // namespace

const OpDef* FindOp(std::string_view name) {
  const Entry* entry = FindEntry(name);
  return entry == nullptr ? nullptr : entry->op;
}

std::vector<const OpDef*> AllOps() {
  std::vector<const OpDef*> ops;
  for (const OpSource& source : OpSources()) {
    for (const OpDef& op : source.table()) ops.push_back(&op);
  }
  std::ranges::sort(ops, {}, &OpDef::name);
  return ops;
}

const Signature& SignatureOf(const OpDef& op) {
  const Entry* entry = FindEntry(op.name);
  HEADRACE_CHECK(entry != nullptr);
  const Signature* known = entry->signature.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto parsed = std::make_unique<const Signature>(ParseSignature(op.signature, op.attrs));
  return entry->signature.compare_exchange_strong(known, parsed.get()) ? *parsed.release() : *known;
}

}  // namespace headrace
