// As much of FITS as PSRFITS needs: the primary header, and the columns of one binary table.
#pragma once

#include "sluice/stages/formats/telescope.hpp"

namespace sluice {

bool begins_as_fits(const InputFile& file);

// Turns values of this type, in the machine's byte order, into reals.
template <class Real>
void convert_to_reals(SampleType type, const std::byte* values, std::span<Real> reals) {
  visit_sample_type(type, [&]<class T>(T) {
    std::transform(reinterpret_cast<const T*>(values), reinterpret_cast<const T*>(values) + reals.size(), reals.begin(),
                   [](T value) { return static_cast<Real>(value); });
  });
}

// The file must outlive it.
class FitsTable {
 public:
  struct Column {
    SampleType type = SampleType::uint8;  // bits count as the bytes that hold them
    u64 values = 0;
    u64 offset = 0;  // in a row
    double zero = 0;
    double scale = 1;

    [[nodiscard]] u64 bytes() const { return values * size_of(type); }
  };

  FitsTable(const InputFile& file, const std::string& name);

  // Nothing if there is none of that name. One that does not hold real numbers is an InputError.
  [[nodiscard]] std::optional<Column> column(const std::string& name) const;
  // Returns a row's values, with the column's zero and scale applied.
  [[nodiscard]] std::vector<double> read(const Column& column, u64 row) const;
  [[nodiscard]] u64 offset_of(const Column& column, u64 row) const {
    return start_ + (row * row_bytes_) + column.offset;
  }

  Header primary;
  Header keys;
  u64 whole_rows = 0;

 private:
  // A TFORM, such as "416E".
  struct Form {
    char letter = 0;
    u64 bytes = 0;
  };

  [[nodiscard]] Form form_of(u64 number) const;
  Header take_header();

  const InputFile& file_;
  u64 start_ = 0;  // of what follows the latest header
  u64 row_bytes_ = 0;
  u64 columns_ = 0;
};

}  // namespace sluice
