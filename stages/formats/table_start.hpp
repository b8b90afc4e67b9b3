// Tells the titles above a text table from its header and its samples.
#pragma once

#include "sluice/stages/formats/text_rows.hpp"

namespace sluice {

// Finds where a table begins below any titles. A row that could be a spoilt row of samples is never taken for one.
TableStart find_table_start(InputFile& file, const FormatOptions& options);

}  // namespace sluice
