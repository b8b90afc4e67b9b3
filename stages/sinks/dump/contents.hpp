// Lays out a dump's samples and its description.
#pragma once

#include <span>

#include "sluice/pipeline/observations.hpp"
#include "sluice/stages/sinks/dump/data_format.hpp"
#include "sluice/stages/sinks/dump/dump.hpp"

namespace sluice::dumps {

// What a dump's two files hold.
class Contents {
 public:
  // Throws an InputError if the format does not suit the stream. For `keeps_numbers`, see SideFile.
  Contents(const StreamInfo& source, Format format, bool keeps_numbers = false,
           std::shared_ptr<const Observations> observations = nullptr);

  [[nodiscard]] std::string extension() const;
  [[nodiscard]] DataFormat& data() const { return *data_; }
  // As it is stored, with the date and the pointing that hold where the dump begins.
  [[nodiscard]] StreamInfo stream_of(const Dump& dump) const;
  // Gives the JSON for the file that holds this extent of the dump.
  [[nodiscard]] std::string description(const Dump& dump, const Extent& extent) const;

 private:
  Format format_;
  bool keeps_numbers_;
  std::shared_ptr<const Observations> observations_;
  std::unique_ptr<DataFormat> data_;
};

// The answer to a request: a JSON object. Throws an InputError if no part was written.
std::string answer_request(std::span<const Part> parts, const Extent& held, u64 restarts);

}  // namespace sluice::dumps
