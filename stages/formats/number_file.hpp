// Files of numbers that configure a stage, such as taps and pedestals.
#pragma once

#include <fmt/format.h>

#include <cmath>

#include "sluice/stages/formats/text_cells.hpp"

namespace sluice {

// A small array that a stage is set up with, from any file that describes itself: .npy, .npz or text.
struct NumberFile {
  std::vector<u64> shape;
  std::vector<long double> numbers;  // row-major, and all finite
  bool is_whole = false;             // they are stored, or written, as integers

  // Throws an InputError, also for a file of more than `most` numbers.
  NumberFile(const std::filesystem::path& path, u64 most) {
    try {
      read(path, most);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", path.string(), without_advice_on_keys(error.what())));
    }
  }

 private:
  void read(const std::filesystem::path& path, u64 most) {
    // Opening a pipe would wait for a writer, and it could not be read again when a setting changes.
    std::error_code unknown;
    if (path == "-" || std::filesystem::is_other(path, unknown)) throw InputError("it must be a regular file");
    auto file = InputFile::unpacked(path);
    const FileFormat& format = recognise_format(*file, RawLayout::absent);
    if (format.name != "npy" && format.name != "npz" && format.name != "text" && format.name != "csv")
      throw InputError(fmt::format("its format is {}; expected .npy, .npz or text", format.name));
    const std::unique_ptr<FrameReader> reader = format.open(std::move(file), {});
    const StreamInfo stream = reader->stream;
    if (!reader->damage.empty()) throw InputError(reader->damage);
    if (!reader->doubts.empty()) throw InputError(reader->doubts[0]);
    if (stream.complex) throw InputError("it holds complex numbers");
    const u64 count = saturating_mul(stream.frames(), stream.cells());
    if (count == 0) throw InputError("it holds no numbers");
    if (count > most) throw InputError(fmt::format("it holds {} numbers, and the most is {}", count, most));

    std::vector<std::byte> bytes(count * size_of(stream.type));
    std::vector<FrameLabel> labels;
    for (u64 frames = 0; frames < stream.frames();) {
      if (reader->finished) throw InputError("it is cut off (truncated)");
      frames += reader->read(std::span(bytes).subspan(frames * stream.frame_bytes()), labels);
    }
    for (const Axis& axis : stream.axes) shape.push_back(axis.length);
    // A lone row is a list, with names above it or without.
    if (format.name == "text" && shape.size() == 2 && shape[0] == 1) shape.erase(shape.begin());
    is_whole = !is_float(stream.type);
    visit_sample_type(stream.type, [&]<class T>(T) {
      const auto* typed = reinterpret_cast<const T*>(bytes.data());
      numbers.assign(typed, typed + count);
    });
    const auto bad = std::ranges::find_if(numbers, [](long double number) { return !std::isfinite(number); });
    if (bad != numbers.end()) throw InputError(fmt::format("entry {} is not finite", bad - numbers.begin()));
  }
};

}  // namespace sluice
