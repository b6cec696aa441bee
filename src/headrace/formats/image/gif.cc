#include <gif_lib.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "headrace/formats/image/codecs.h"

namespace headrace {
namespace {

int ReadBytes(GifFileType* gif, GifByteType* into, int size) {
  auto& rest = *static_cast<std::string_view*>(gif->UserData);
  const size_t count = rest.copy(reinterpret_cast<char*>(into), size);
  rest.remove_prefix(count);
  return static_cast<int>(count);
}

[[noreturn]] void Fail(int code) {
  const char* text = GifErrorString(code);
  throw InvalidArgument("the GIF is not valid: ", std::string_view(text != nullptr ? text : "a frame has no size"));
}

// Paints a frame's opaque pixels over the canvas. As in TensorFlow, no frame is ever disposed of.
void Paint(GifFileType* gif, int index, Tensor canvas) {
  const SavedImage& frame = gif->SavedImages[index];
  const GifImageDesc& place = frame.ImageDesc;
  const ColorMapObject* palette = place.ColorMap != nullptr ? place.ColorMap : gif->SColorMap;
  if (palette == nullptr) throw InvalidArgument("frame ", index, " of the GIF has no palette");
  GraphicsControlBlock control;
  DGifSavedExtensionToGCB(gif, index, &control);
  const int64_t rows = std::min<int64_t>(place.Height, canvas.dim(0) - place.Top);
  const int64_t columns = std::min<int64_t>(place.Width, canvas.dim(1) - place.Left);
  const std::span<uint8_t> pixels = canvas.values<uint8_t>();
  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x) {
      const int entry = frame.RasterBits[y * place.Width + x];
      if (entry >= palette->ColorCount) {
        throw InvalidArgument("the GIF uses colour ", entry, " of a palette that has ", palette->ColorCount);
      }
      if (entry == control.TransparentColor) continue;
      const GifColorType colour = palette->Colors[entry];
      std::ranges::copy(std::array{colour.Red, colour.Green, colour.Blue},
                        &pixels[3 * ((place.Top + y) * canvas.dim(1) + place.Left + x)]);
    }
  }
}

}  // namespace

Tensor DecodeGif(std::string_view file, bool all_frames) {
  // Many files lack their closing byte.
  const std::string closed = StrCat(file, ';');
  std::string_view rest = closed;
  int code = 0;
  GifFileType* gif = DGifOpen(&rest, ReadBytes, &code);
  if (gif == nullptr) Fail(code);
  const absl::Cleanup close = [&] { DGifCloseFile(gif, &code); };
  if (DGifSlurp(gif) != GIF_OK) Fail(gif->Error);

  // TensorFlow sizes the canvas by the frames, and ignores the size that the file gives.
  const int count = all_frames ? gif->ImageCount : std::min(gif->ImageCount, 1);
  int height = 0;
  int width = 0;
  for (const SavedImage& frame : std::span(gif->SavedImages, gif->ImageCount)) {
    height = std::max(height, frame.ImageDesc.Height);
    width = std::max(width, frame.ImageDesc.Width);
  }
  CheckImageSize(height, width);
  Tensor frames = Tensor::Zeros(DataType::kUInt8, {count, height, width, 3});
  for (int i = 0; i < count; ++i) {
    if (i > 0) frames.Row(i).CopyFrom(frames.Row(i - 1));
    Paint(gif, i, frames.Row(i));
  }
  return frames;
}

}  // namespace headrace
