// Any numeric HDF5 dataset, along its first axis. Those of Breakthrough Listen and GWOSC get their axes labelled.
#include <fmt/format.h>

#include <algorithm>

#include "sluice/stages/formats/columns/columns.hpp"
#include "sluice/stages/formats/hdf5/dataset_frames.hpp"
#include "sluice/stages/formats/packed_frames.hpp"
#include "sluice/stages/formats/telescope.hpp"

namespace sluice::hdf5 {
namespace {

#ifdef SLUICE_WITH_HDF5
constexpr bool kIsBuiltWithHdf5 = true;
#else
constexpr bool kIsBuiltWithHdf5 = false;
#endif

// A block of the writer's own may come first, of 512 bytes or a greater power of two.
Evidence recognise_hdf5(const InputFile& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  for (u64 offset = 0; offset <= 65536; offset = std::max<u64>(2 * offset, 512)) {
    if (file.text_at(offset, kSignature.size()) == kSignature) return Evidence::signature;
  }
  return Evidence::none;
}

Header read_attributes(LibraryProcess& library, const std::string& object, const std::vector<std::string>& keys) {
  Header header;
  const nlohmann::json values = library.call(Ask::attributes, {{"name", object}, {"keys", keys}});
  for (const auto& [key, value] : values.items())
    value.is_string() ? header.set(key, value.get<std::string>()) : header.set(key, value.get<double>());
  return header;
}

std::string default_dataset(LibraryProcess& library, bool is_filterbank) {
  const std::vector<std::string> names = library.call(Ask::arrays);
  const char* customary = is_filterbank ? "data" : "strain/Strain";
  if (std::ranges::count(names, customary) > 0) return customary;
  if (names.empty()) throw InputError("it holds no arrays");
  if (names.size() > 1)
    throw InputError(
        fmt::format("it holds several arrays; choose one with 'dataset': {}; as in --set source.dataset={}",
                    fmt::join(names, ", "), names[0]));
  return names[0];
}

Layout open_dataset(LibraryProcess& library, const std::string& name, const std::string& member = "") {
  const nlohmann::json answer = library.call(Ask::open, {{"name", name}, {"member", member}});
  if (answer.is_null())
    throw InputError(unknown_name("dataset", name, library.call(Ask::arrays).get<std::vector<std::string>>()));
  Layout layout = answer;
  if (layout.shape[0] > u64{1} << 60U)
    throw InputError(fmt::format("its '{}' claims {} frames, and the most is 2^60", name, layout.shape[0]));
  return layout;
}

// As GWOSC does.
void label_series(const Header& header, StreamInfo& stream) {
  if (!header.has("Xspacing") || !header.text("Xunits").starts_with('s')) return;
  set_frame_seconds(stream, header.positive("Xspacing"));
  header.copy_to(stream, {{"quantity", "Ylabel"}});
  if (!header.has("Xstart") || !header.text("Xlabel").starts_with("GPS")) return;
  stream.start_mjd = mjd_after(mjd_of_date(1980, 1, 6), header.number("Xstart"));
  header.copy_to(stream, {{"gps_start", "Xstart"}});
}

// Samples that lie in the file as they would in memory need no library.
std::unique_ptr<FrameReader> open_samples(std::unique_ptr<InputFile> file, std::unique_ptr<LibraryProcess> library,
                                          const Layout& layout, StreamInfo stream) {
  stream.type = layout.type;
  stream.complex = layout.complex;
  stream.axes[0].length = layout.shape[0];
  if (layout.offset == 0) return std::make_unique<DatasetFrames>(std::move(library), layout.shape, std::move(stream));
  if (saturating_add(layout.offset, saturating_mul(stream.frames(), stream.frame_bytes())) > file->size())
    throw InputError("it is damaged: its samples lie past its end");
  file->seek(layout.offset);
  auto reader = std::make_unique<PackedFrames>(std::move(file), std::move(stream), /*big_endian=*/false);
  // What follows them is the file's other contents.
  reader->damage.clear();
  reader->unusable = {};
  return reader;
}

std::unique_ptr<LibraryProcess> start_library(const InputFile& file) {
  if (!kIsBuiltWithHdf5)
    throw InputError("this program was built without HDF5. Install libhdf5-dev and build with -DSLUICE_HDF5=ON");
  return std::make_unique<LibraryProcess>(file);
}

void note_unwritten(const Layout& layout, const std::string& name, FrameReader& reader) {
  if (layout.unwritten_frames == 0) return;
  reader.damage = fmt::format("the last {} frames of its '{}' were never written; the first {} are used",
                              layout.unwritten_frames, name, layout.shape[0]);
}

// A dataset, or one member of its records.
struct ColumnPlace {
  std::string dataset;
  std::string member{};
};

std::unique_ptr<FrameReader> open_unlabelled(const InputFile& file, const ColumnPlace& place) {
  std::unique_ptr<LibraryProcess> library = start_library(file);
  const Layout layout = open_dataset(*library, place.dataset, place.member);
  std::unique_ptr<FrameReader> reader =
      open_samples(file.reopened(), std::move(library), layout,
                   StreamInfo::of_shape(layout.type, {layout.shape.begin() + 1, layout.shape.end()}));
  note_unwritten(layout, place.dataset, *reader);
  return reader;
}

bool is_column(LibraryProcess& library, const ColumnPlace& place) {
  try {
    const Layout layout = open_dataset(library, place.dataset, place.member);
    return layout.shape.size() == 1 && !layout.complex;
  } catch (const InputError& error) {
    // Any other refusal, such as a missing filter, is worth its own message if the column is read.
    return std::string_view(error.what()).find("numbers") == std::string_view::npos;
  }
}

// The datasets of this name or in this group, and the part of their names that all share.
std::pair<std::vector<std::string>, std::string> find_table(LibraryProcess& library, std::string name) {
  while (name.starts_with('/')) name.erase(0, 1);
  if (!name.empty() && !name.ends_with('/')) name += '/';
  const std::vector<std::string> all = library.call(Ask::arrays);
  std::vector<std::string> within;
  std::ranges::copy_if(all, std::back_inserter(within),
                       [&](const std::string& own) { return (own + '/').starts_with(name); });
  if (within.empty()) throw InputError(name.empty() ? "it holds no arrays" : unknown_name("dataset", name, all));
  std::string shared = within[0];
  for (const std::string& own : within) shared.erase(std::ranges::mismatch(shared, own).in1, shared.end());
  return {within, shared.substr(0, shared.rfind('/') + 1)};
}

std::unique_ptr<FrameReader> open_hdf5(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  std::unique_ptr<LibraryProcess> library = start_library(*file);
  const bool is_filterbank = read_attributes(*library, "/", {"CLASS"}).text("CLASS") == "FILTERBANK";
  const std::string name = options.dataset.empty() ? default_dataset(*library, is_filterbank) : options.dataset;
  const Layout layout = open_dataset(*library, name);
  const Header header = read_attributes(
      *library, name,
      {"tsamp", "tstart", "fch1", "foff", "source_name", "refdm", "nfpc", "telescope_id", "machine_id", "ibeam",
       "nbeams", "rawdatafile", "src_raj", "src_dej", "Xspacing", "Xstart", "Xlabel", "Xunits", "Ylabel"});

  const std::vector<u64>& shape = layout.shape;
  const bool has_spectra = is_filterbank && shape.size() == 3 && header.has("tsamp");
  StreamInfo stream = has_spectra ? filterbank_stream(shape[1], shape[2], std::nullopt)
                                  : StreamInfo::of_shape(layout.type, {shape.begin() + 1, shape.end()});
  stream.metadata["dataset"] = name;
  if (!has_spectra) label_series(header, stream);
  std::unique_ptr<FrameReader> reader = open_samples(std::move(file), std::move(library), layout, std::move(stream));
  note_unwritten(layout, name, *reader);
  if (!has_spectra) return reader;
  label_from_sigproc(header, options, *reader);
  if (const auto ra = header.if_number("src_raj"), dec = header.if_number("src_dej"); ra && dec)
    set_sky_position(reader->stream, *ra, *dec);
  return reader;
}

const FormatRegistration kRegistration({"hdf5", {"dataset", "pol_type"}, recognise_hdf5, open_hdf5, {".h5"}});

}  // namespace

std::unique_ptr<ColumnReader> open_columns(std::unique_ptr<InputFile> file, const FormatOptions& options,
                                           const ChooseColumns& choose) {
  const std::unique_ptr<LibraryProcess> library = start_library(*file);
  const auto [datasets, group] = find_table(*library, options.dataset);
  std::vector<ColumnPlace> places;
  if (datasets.size() == 1) {
    const std::vector<std::string> members = library->call(Ask::members, {{"name", datasets[0]}});
    for (const std::string& member : members) places.push_back({datasets[0], member});
    if (members.empty() && !is_column(*library, {datasets[0]}))
      return columns_of_matrix(open_unlabelled(*file, {datasets[0]}), choose);
  }
  if (places.empty()) {
    for (const std::string& dataset : datasets) places.push_back({dataset});
  }
  std::vector<StoredColumn> stored;
  for (const ColumnPlace& place : places)
    stored.push_back(
        {place.member.empty() ? place.dataset.substr(group.size()) : place.member, is_column(*library, place)});
  std::vector<NamedArray> arrays;
  for (const size_t place : choose(stored))
    arrays.push_back({stored[place].name, open_unlabelled(*file, places[place])});
  return columns_of_arrays(std::move(arrays));
}

}  // namespace sluice::hdf5
