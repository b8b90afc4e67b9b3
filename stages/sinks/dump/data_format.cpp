#include "sluice/stages/sinks/dump/data_format.hpp"

#include <fmt/format.h>

#include "sluice/pipeline/settings/readers.hpp"
#include "sluice/stages/formats/npy_header.hpp"
#include "sluice/stages/formats/numpy_samples.hpp"
#include "sluice/stages/sinks/dump/filterbank_header.hpp"
#include "sluice/stages/sinks/dump/voltage_formats.hpp"

namespace sluice::dumps {
namespace {

class NpyFormat final : public DataFormat {
 public:
  explicit NpyFormat(const StreamInfo& source) : values_(source) {}

  [[nodiscard]] const StreamInfo& stored() const override { return values_.stream; }
  [[nodiscard]] std::string header(const StreamInfo& stream, const Extent& extent) const override {
    return make_npy_header(stream, extent.frames());
  }
  std::string_view encode(const StreamInfo& /*stream*/, const Chunk& chunk) override {
    return values_.of(chunk.samples, chunk.frames);
  }

 private:
  NumpySamples values_;
};

class FilterbankFormat final : public DataFormat {
 public:
  explicit FilterbankFormat(const StreamInfo& source)
      : values_(FilterbankHeader::widened(source)), stored_(values_.stream) {
    if (source.type == SampleType::uint8 && source.packing && FilterbankHeader::takes(*source.packing))
      stored_ = source;
  }

  [[nodiscard]] const StreamInfo& stored() const override { return stored_; }
  [[nodiscard]] std::string header(const StreamInfo& stream, const Extent& extent) const override {
    return FilterbankHeader(stream, extent.first).bytes;
  }
  std::string_view encode(const StreamInfo& /*stream*/, const Chunk& chunk) override {
    if (stored_.packing) return {reinterpret_cast<const char*>(chunk.samples), bytes_of(chunk.frames)};
    return values_.of(chunk.samples, chunk.frames);
  }

 private:
  NumpySamples values_;
  StreamInfo stored_;
};

// What the format needs that the stream lacks, or nothing.
std::string lack_for(Format format, const StreamInfo& source) {
  switch (format) {
    case Format::fil: return FilterbankHeader::objection_to(source);
    case Format::dada: return lack_for_dada(source);
    case Format::guppi: return lack_for_guppi(source);
    case Format::vdif: return lack_for_vdif(source);
    default: return "";
  }
}

}  // namespace

Format choose_format(const StreamInfo& source, Format wanted) {
  if (const std::string lack = lack_for(wanted, source); !lack.empty()) {
    throw InputError(fmt::format("{} needs {}; the source gives {}",
                                 wanted == Format::fil ? "a filterbank" : "'" + enum_name(wanted) + "'", lack,
                                 source.describe()));
  }
  if (wanted != Format::automatic) return wanted;
  for (const Format format : {Format::fil, Format::vdif, Format::guppi, Format::dada}) {
    if (lack_for(format, source).empty()) return format;
  }
  return Format::npy;
}

std::unique_ptr<DataFormat> DataFormat::make(const StreamInfo& source, Format chosen) {
  switch (chosen) {
    case Format::fil: return std::make_unique<FilterbankFormat>(source);
    case Format::dada: return make_dada_format(source);
    case Format::guppi: return make_guppi_format(source);
    case Format::vdif: return make_vdif_format(source);
    default: return std::make_unique<NpyFormat>(source);
  }
}

}  // namespace sluice::dumps
