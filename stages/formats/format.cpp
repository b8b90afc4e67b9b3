#include "sluice/stages/formats/format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sluice/pipeline/plugins/plugins.hpp"
#include "sluice/pipeline/settings/words.hpp"

namespace sluice {
namespace {

std::vector<FileFormat>& registry() {
  static std::vector<FileFormat> formats;
  return formats;
}

const FileFormat* find_by_evidence(const InputFile& file, Evidence evidence) {
  const auto found =
      std::ranges::find_if(registry(), [&](const FileFormat& format) { return format.recognise(file) == evidence; });
  return found == registry().end() ? nullptr : &*found;
}

}  // namespace

FormatRegistration::FormatRegistration(FileFormat format) {
  std::string name = format.name;
  register_entry({"format", std::move(name), [added = std::move(format)] {
                    registry().insert(std::ranges::lower_bound(registry(), added.name, {}, &FileFormat::name), added);
                  }});
}

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const FileFormat& format : registry()) names.push_back(format.name);
  return names;
}

const FileFormat& find_format(std::string_view name) {
  const auto found = find_word(registry(), name, &FileFormat::name);
  if (found == registry().end()) throw InputError(unknown_name("format", name, format_names()));
  return *found;
}

const FileFormat& recognise_format(const InputFile& file, RawLayout layout) {
  if (file.is_pipe()) return find_format("raw");
  if (const FileFormat* format = find_by_evidence(file, Evidence::signature)) return *format;
  if (layout == RawLayout::typed) return find_format("raw");
  if (const FileFormat* format = find_by_evidence(file, Evidence::plausible)) return *format;
  // A damaged file with a telling name is not raw, whatever the source that it replaced was.
  const std::string extension = file.extension();
  for (const FileFormat& format : registry()) {
    if (extension == "." + format.name || std::ranges::count(format.extensions, extension) > 0) return format;
  }
  if (layout == RawLayout::inherited) return find_format("raw");
  if (file.size() == 0) throw InputError("it is empty");
  throw InputError(fmt::format("its format is none of {}; for raw samples, set 'dtype' and 'shape'",
                               fmt::join(format_names(), ", ")));
}

}  // namespace sluice
