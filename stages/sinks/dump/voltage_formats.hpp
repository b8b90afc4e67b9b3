// Dumps of voltages in the formats that instruments record, with the very codes that came.
#pragma once

#include "sluice/stages/sinks/dump/data_format.hpp"

namespace sluice::dumps {

// What each format needs that the stream lacks, or nothing.
std::string lack_for_dada(const StreamInfo& source);
std::string lack_for_guppi(const StreamInfo& source);
std::string lack_for_vdif(const StreamInfo& source);

std::unique_ptr<DataFormat> make_dada_format(const StreamInfo& source);
std::unique_ptr<DataFormat> make_guppi_format(const StreamInfo& source);
std::unique_ptr<DataFormat> make_vdif_format(const StreamInfo& source);

}  // namespace sluice::dumps
