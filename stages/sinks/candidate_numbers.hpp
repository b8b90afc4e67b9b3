// A candidate's numbers, the same in JSON and in CSV.
#pragma once

#include "sluice/pipeline/candidate.hpp"

namespace sluice {

void append_integer(std::string& out, i128 value);
// The shortest text that reads back as the same double, and as a float. One that is not finite is as JSON has it.
void append_real(std::string& out, double value);
void append_coordinate(std::string& out, const Coordinate& coordinate, u64 index);

// Its position on each axis.
std::array<u64, kMaxFrameAxes + 1> index_of(const Candidate& candidate, std::span<const Axis> axes);
// For a schema that has a start, and this coordinate of time.
double mjd_of(const Candidate& candidate, const Schema& schema, const Coordinate& seconds);

}  // namespace sluice
