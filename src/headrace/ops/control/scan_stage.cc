#include "headrace/ops/control/scan_stage.h"

namespace headrace {

ScanStage ScanStage::From(const FunctionName& stage) {
  const Attrs& attrs = stage.attrs;
  const auto number = [&](std::string_view name) { return static_cast<int>(attrs.Int(name)); };
  ScanStage read{stage,
                 number("states"),
                 number("first_sequence"),
                 number("arguments"),
                 attrs.Ints("keeps_last"),
                 attrs.Ints("has_rows")};
  if (attrs.Has("pipe")) read.pipe = {number("piped_argument"), number("piped_collected"), attrs.Function("pipe")};
  return read;
}

FunctionName ScanStage::ToName() const {
  FunctionName name = body;
  name.attrs.Set("states", states);
  name.attrs.Set("first_sequence", first_sequence);
  name.attrs.Set("arguments", arguments);
  name.attrs.Set("keeps_last", keeps_last);
  name.attrs.Set("has_rows", has_rows);
  if (pipe) {
    name.attrs.Set("piped_argument", pipe->argument);
    name.attrs.Set("piped_collected", pipe->collected);
    name.attrs.Set("pipe", pipe->function);
  }
  return name;
}

}  // namespace headrace
