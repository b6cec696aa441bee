#include <charconv>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "headrace/ops/strings/string_map.h"
#include "headrace/tensor/type_dispatch.h"

namespace headrace {
namespace {

constexpr int64_t kWidestField = 1'000'000;

// The printf format that AsString's attributes stand for.
std::string PrintFormat(const Attrs& attrs, DataType dtype) {
  const bool scientific = attrs.Bool("scientific");
  const bool shortest = attrs.Bool("shortest");
  const int64_t precision = attrs.Int("precision");
  const int64_t width = attrs.Int("width");
  const std::string& fill = attrs.String("fill");
  const bool is_real = IsFloating(dtype) || IsComplex(dtype);
  if (HoldsObjects(dtype)) throw Unimplemented("cannot write a ", dtype, " as a string");
  if (!is_real && dtype != DataType::kString && (scientific || shortest || precision >= 0)) {
    throw InvalidArgument("scientific, shortest and precision are for floats, and not for ", dtype);
  }
  if (scientific && shortest) throw InvalidArgument("scientific and shortest exclude each other");
  if (fill.size() > 1 || fill.find_first_not_of(" +-0#") != std::string::npos) {
    throw InvalidArgument("fill is ", Quote(fill), ", but must be empty or one of ' ', '+', '-', '0' and '#'");
  }
  if (std::max(width, precision) > kWidestField) {
    throw InvalidArgument("the width is ", width, " and the precision ", precision, ", but the limit is ",
                          kWidestField);
  }
  if (dtype == DataType::kString && width <= 0) return "%s";
  const char real_letter = shortest ? 'g' : scientific ? 'e' : 'f';
  const char other_letter = dtype == DataType::kString ? 's' : IsUnsignedInteger(dtype) ? 'u' : 'd';
  return StrCat("%", fill, width > 0 ? StrCat(width) : "", precision >= 0 ? StrCat(".", precision) : "",
                is_real ? real_letter : other_letter);
}

void Print(std::string& out, const std::string& format, absl::FormatArg value) {
  HEADRACE_CHECK(absl::FormatUntyped(&out, absl::UntypedFormatSpec(format), {value}));
}

// Appends a number, or a complex one as "(real,imaginary)", with `append` for each real.
template <class T, class AppendReal>
void AppendParts(std::string& out, T value, const AppendReal& append) {
  if constexpr (kIsComplex<T>) {
    out += '(';
    append(value.real());
    out += ',';
    append(value.imag());
    out += ')';
  } else if constexpr (std::is_integral_v<T>) {
    append(static_cast<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(value));
  } else {
    append(static_cast<Wide<T>>(value));
  }
}

Kernel MakeAsString(const KernelSetup& setup) {
  const std::string format = PrintFormat(setup.attrs(), setup.input_type(0));
  return [format, is_plain_integer = format == "%d"](RunContext& run) {
    const Tensor& input = run.Input(0);
    const auto write = [&](MakeString make) { WriteStrings(run.Output(0), is_plain_integer ? 30 : 200, make); };
    if (input.dtype() == DataType::kBool) {
      write([&](int64_t i, std::string&) { return input.values<bool>()[i] ? "true" : "false"; });
    } else if (is_plain_integer) {
      const IndexView numbers(input);
      write([&](int64_t i, std::string& buffer) {
        buffer.resize(std::numeric_limits<int64_t>::digits10 + 2);
        return std::string_view(buffer.data(), std::to_chars(buffer.data(), &buffer.back() + 1, numbers[i]).ptr);
      });
    } else {
      write([&](int64_t i, std::string& buffer) -> std::string_view {
        if (input.dtype() == DataType::kString) {
          const std::string_view text = input.values<std::string_view>()[i];
          Print(buffer, format, absl::FormatArg(absl::string_view(text.data(), text.size())));
          return buffer;
        }
        Dispatch(kNumbers + kNarrowFloats, input.dtype(), [&]<class T>() {
          AppendParts(buffer, input.values<T>()[i], [&](auto real) { Print(buffer, format, absl::FormatArg(real)); });
        });
        return buffer;
      });
    }
  };
}

// With as many digits as the type is sure to hold, or all that it needs if those do not read back.
template <class T>
void AppendForSummary(std::string& out, T value) {
  if constexpr (std::is_integral_v<T>) {
    AppendNumber(out, value);
  } else if (std::isnan(value)) {
    out += "nan";
  } else {
    std::string digits = absl::StrFormat("%.*g", std::numeric_limits<T>::digits10, value);
    T read_back = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), read_back);
    out += read_back == value ? digits : absl::StrFormat("%.*g", std::numeric_limits<T>::max_digits10, value);
  }
}

void AppendSummaryElement(std::string& out, const Tensor& tensor, int64_t i) {
  if (tensor.dtype() == DataType::kString) {
    const std::string_view text = tensor.values<std::string_view>()[i];
    out += '"' + absl::Utf8SafeCEscape({text.data(), text.size()}) + '"';
  } else if (HoldsObjects(tensor.dtype())) {
    const Object* object = tensor.values<Object*>()[i];
    out += StrCat("<", object != nullptr ? object->kind() : "nothing", ">");
  } else {
    Dispatch(kNumbers + kNarrowFloats + kBools, StorageType(tensor.dtype()), [&]<class T>() {
      AppendParts(out, tensor.values<T>()[i], [&](auto real) { AppendForSummary(out, real); });
    });
  }
}

// As NumPy lays an array out, with `ends` entries from each end of every axis, or all if that is negative.
void AppendSummary(std::string& out, const Tensor& tensor, int64_t ends, int axis = 0, int64_t offset = 0) {
  if (axis == tensor.rank()) return AppendSummaryElement(out, tensor, offset);
  const int64_t size = tensor.dim(axis);
  out += '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0 || ends == 0) {
      out.append(tensor.rank() - axis - 1, '\n').append(axis + 1 == tensor.rank() ? 1 : axis + 1, ' ');
    }
    if (i == ends && size - ends > ends) {
      out += "...";
      i = size - ends - 1;
    } else {
      AppendSummary(out, tensor, ends, axis + 1, offset * size + i);
    }
  }
  out += ']';
}

Kernel MakeStringFormat(const KernelSetup& setup) {
  const Attrs& attrs = setup.attrs();
  const std::vector<std::string> pieces = absl::StrSplit(attrs.String("template"), attrs.String("placeholder"));
  if (std::ssize(pieces) != setup.num_inputs() + 1) {
    throw InvalidArgument("the template has ", pieces.size() - 1, " placeholders for ", setup.num_inputs(), " inputs");
  }
  return [pieces, ends = attrs.Int("summarize")](RunContext& run) {
    std::string text = pieces[0];
    for (int i = 0; i < run.num_inputs(); ++i) {
      AppendSummary(text, run.Input(i), run.Input(i).size() == 0 ? 0 : ends);
      text += pieces[i + 1];
    }
    run.SetOutput(0, Tensor::Scalar<std::string_view>(text));
  };
}

constexpr std::array kOps = {
    OpDef{.name = "AsString",
          .summary = "Each element as text, in a format like printf's.",
          .signature = "(input: T) -> (output: string)",
          .attrs = "T: {realnumbertype, complex64, complex128, bool, variant, string}; precision: int = -1; "
                   "scientific: bool = false; shortest: bool = false; width: int = -1; fill: string = ''",
          .traits = Trait::kPure | Trait::kRowWise,
          .shape = UnchangedShape,
          .kernel = MakeAsString},
    OpDef{.name = "StringFormat",
          .summary = "Puts summaries of tensors into a template.",
          .signature = "(inputs: T) -> (output: string)",
          .attrs = "T: list(type) >= 0; template: string = '%s'; placeholder: string = '%s'; summarize: int = 3",
          .traits = Trait::kPure,
          .shape = ScalarShape,
          .kernel = MakeStringFormat},
};

}  // namespace

OpTable FormatOps() { return kOps; }

}  // namespace headrace
