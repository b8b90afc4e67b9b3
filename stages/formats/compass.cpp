// CAEN CoMPASS's binary files. A record of a chosen channel is a frame: its waveform, or values from its header.
// As a list of hits, every record is one.
#include <fmt/format.h>

#include <charconv>
#include <set>

#include "sluice/pipeline/settings/words.hpp"
#include "sluice/stages/formats/columns/columns.hpp"
#include "sluice/stages/formats/compass_records.hpp"

namespace sluice::compass {
namespace {

struct Column {
  std::string name;
  SampleType type;
  long double (*of)(const Record&);
  u64 offset;  // in a Record
};

template <auto Member>
Column column_of(std::string name, SampleType type) {
  const Record sample;
  const auto offset =
      reinterpret_cast<const std::byte*>(&(sample.*Member)) - reinterpret_cast<const std::byte*>(&sample);
  return {std::move(name), type, [](const Record& record) -> long double { return record.*Member; },
          static_cast<u64>(offset)};
}

std::string describe_trailing(u64 bytes) {
  return fmt::format("it is cut off in mid-record (truncated): {} trailing bytes are not used", bytes);
}

std::vector<Column> columns_with(OpeningWord word) {
  std::vector<Column> columns;
  if (word.has_energy()) columns.push_back(column_of<&Record::energy>("energy", SampleType::uint16));
  if (word.has_calibrated_energy())
    columns.push_back(column_of<&Record::calibrated_energy>("calib_energy", SampleType::float64));
  if (word.has_short_energy()) columns.push_back(column_of<&Record::short_energy>("energyshort", SampleType::uint16));
  columns.push_back(column_of<&Record::board>("board", SampleType::uint16));
  columns.push_back(column_of<&Record::channel>("channel", SampleType::uint16));
  columns.push_back(column_of<&Record::picoseconds>("timetag", SampleType::uint64));
  columns.push_back(column_of<&Record::flags>("flags", SampleType::uint32));
  return columns;
}

OpeningWord word_for_later_part(const FormatOptions& options) {
  const auto before = options.metadata_before.find("opening_word");
  const std::string text = lower_case(before != options.metadata_before.end() ? before->second : options.opening_word);
  if (text.empty()) {
    throw InputError(
        "it lacks the opening word of CoMPASS 2, as the later parts of a split run do. Give the first part before it, "
        "or "
        "set 'opening_word' to what `sluice info` shows for that part");
  }
  u64 bits = 0;
  const char* end = text.data() + text.size();
  const bool is_hexadecimal = std::from_chars(text.data() + (text.starts_with("0x") ? 2 : 0), end, bits, 16).ptr == end;
  if (!is_hexadecimal || !OpeningWord::if_valid(bits))
    throw InputError(fmt::format("an opening word is 0xCAE0 to 0xCAEF, not '{}'", options.opening_word));
  return *OpeningWord::if_valid(bits);
}

// What a first pass over the file finds.
struct Census {
  std::map<std::pair<u64, u64>, u64> records;  // by board and channel, chosen or not
  u64 fakes = 0;
  // Of those that are chosen:
  std::set<u64> boards;
  std::set<u64> channels;
  u64 chosen = 0;
  u64 after_loss = 0;
  std::optional<u32> samples;
  std::optional<u32> other_samples;  // a second length of waveform

  void add_chosen(const Record& record) {
    boards.insert(record.board);
    channels.insert(record.channel);
    ++chosen;
    after_loss += record.follows_loss() ? 1 : 0;
    if (!samples) samples = record.samples;
    if (record.samples != samples) other_samples = record.samples;
  }

  [[nodiscard]] std::string list_channels() const {
    std::vector<std::string> entries;
    for (const auto& [place, count] : records)
      entries.push_back(fmt::format("board {} channel {} ({} records)", place.first, place.second, count));
    return entries.empty() ? "none" : fmt::format("{}", fmt::join(entries, ", "));
  }
};

class Frames final : public FrameReader {
 public:
  Frames(std::unique_ptr<InputFile> file, const FormatOptions& options)
      : file_(std::move(file)), channels_(options.channels), board_(options.board) {
    const std::optional<OpeningWord> own = OpeningWord::of_file(*file_);
    const OpeningWord word = own ? *own : word_for_later_part(options);
    const u64 first_byte = own ? sizeof word.bits : 0;
    Census census = take_census({*file_, word, first_byte});
    if (census.chosen == 0) {
      // A short part of a run may lack a quiet channel.
      const auto before = options.metadata_before.find("samples_in_record");
      if (before == options.metadata_before.end())
        throw InputError("it holds no record that is chosen; its channels are: " + census.list_channels());
      census.samples = static_cast<u32>(std::stoul(before->second));
    }
    if (!options.columns.empty() || census.samples == 0U) choose_columns(word, options.columns);
    refuse_mixture(census, options.metadata_before);
    describe(census, word, options.real_numbers);
    records_.emplace(*file_, word, first_byte);
  }

  u64 read(std::span<std::byte> into, std::vector<FrameLabel>& labels) override {
    const u64 frame_bytes = stream.frame_bytes();
    const u64 frames = std::min(into.size() / frame_bytes, stream.frames() - next_);
    for (u64 frame = 0; frame < frames; ++frame) {
      const Record record = next_chosen();
      labels.push_back({.timestamp = record.picoseconds, .has_timestamp = true});
      std::byte* place = into.data() + (frame * frame_bytes);
      if (columns_.empty()) records_->copy_samples(record, place);
      visit_sample_type(stream.type, [&]<class T>(T) {
        std::ranges::transform(columns_, reinterpret_cast<T*>(place),
                               [&](const Column& column) { return static_cast<T>(column.of(record)); });
      });
    }
    next_ += frames;
    finished = next_ == stream.frames();
    return frames;
  }

 private:
  [[nodiscard]] bool is_chosen(const Record& record) const {
    return !record.is_fake() && board_.value_or(record.board) == record.board &&
           (channels_.empty() || std::ranges::count(channels_, record.channel) != 0);
  }

  Record next_chosen() {
    std::optional<Record> record = records_->next();
    while (record && !is_chosen(*record)) record = records_->next();
    if (!record || (columns_.empty() && record->samples != stream.cells()))
      throw InputError("it changed while it was being read");
    return *record;
  }

  Census take_census(Records records) {
    Census census;
    while (const std::optional<Record> record = records.next()) {
      ++(record->is_fake() ? census.fakes : census.records[{record->board, record->channel}]);
      if (is_chosen(*record)) census.add_chosen(*record);
    }
    if (records.bytes_left() != 0) {
      damage = describe_trailing(records.bytes_left());
      unusable = {records.bytes_left(), file_->size()};
    }
    return census;
  }

  void choose_columns(OpeningWord word, std::vector<std::string> wanted) {
    const std::vector<Column> all = columns_with(word);
    if (wanted.empty()) wanted = {word.has_calibrated_energy() && !word.has_energy() ? "calib_energy" : "energy"};
    for (const std::string& name : wanted) {
      const auto column = find_word(all, name, &Column::name);
      if (column == all.end()) throw InputError(unknown_name("column", name, names_of(all)));
      columns_.push_back(*column);
    }
  }

  static std::vector<std::string> names_of(const std::vector<Column>& columns) {
    std::vector<std::string> names;
    for (const Column& column : columns) names.push_back(column.name);
    return names;
  }

  // Candidates would not say which detector they came from.
  void refuse_mixture(const Census& census, const std::map<std::string, std::string>& before) {
    const auto refuse_unless = [&](bool is_chosen, const std::string& key, const std::set<u64>& found) {
      if (is_chosen || std::ranges::count(columns_, key, &Column::name) != 0) return;
      if (found.size() > 1)
        throw InputError(fmt::format("it holds several {0}s; choose with '{0}', or read all as 'hits': {1}", key,
                                     census.list_channels()));
      const std::string earlier = before.contains(key) ? before.at(key) : "";
      const std::string& own = lone_[key] = found.empty() ? earlier : std::to_string(*found.begin());
      if (!earlier.empty() && own != earlier) {
        throw InputError(
            fmt::format("it holds {0} {1}, and the file before it {0} {2}; choose with '{0}'", key, own, earlier));
      }
    };
    refuse_unless(board_.has_value(), "board", census.boards);
    refuse_unless(!channels_.empty(), "channel", census.channels);
    if (columns_.empty() && census.other_samples) {
      throw InputError(fmt::format("its chosen waveforms have {} and {} samples, and frames must be of one length",
                                   *census.samples, *census.other_samples));
    }
  }

  void describe(const Census& census, OpeningWord word, bool as_reals) {
    SampleType type = as_reals && !columns_.empty() ? SampleType::float64 : SampleType::uint16;
    for (const Column& column : columns_) {
      if (column.type == SampleType::float64 || size_of(column.type) > size_of(type)) type = column.type;
    }
    std::vector<u64> shape{columns_.empty() ? *census.samples : columns_.size()};
    if (columns_.size() == 1) shape.clear();
    stream = StreamInfo::of_shape(type, shape, census.chosen);
    if (!shape.empty()) stream.axes[1].name = columns_.empty() ? "sample" : "column";
    stream.has_labels = true;
    stream.metadata = {{"opening_word", fmt::format("0x{:X}", word.bits)},
                       {"channels", census.list_channels()},
                       {"samples_in_record", std::to_string(*census.samples)},
                       {"fake_records", std::to_string(census.fakes)},
                       {"records_after_loss", std::to_string(census.after_loss)},
                       {"columns", fmt::format("{}", fmt::join(names_of(columns_with(word)), ", "))}};
    if (!columns_.empty()) stream.metadata["chosen_columns"] = fmt::format("{}", fmt::join(names_of(columns_), ", "));
    stream.metadata.merge(lone_);
  }

  std::unique_ptr<InputFile> file_;
  std::vector<u64> channels_;
  std::optional<u64> board_;
  std::vector<Column> columns_;              // none for waveforms
  std::map<std::string, std::string> lone_;  // the board and channel, where they needed no choosing
  std::optional<Records> records_;
  u64 next_ = 0;
};

class RecordColumns final : public ColumnReader {
 public:
  RecordColumns(std::unique_ptr<InputFile> file, const FormatOptions& options, const ChooseColumns& choose)
      : file_(std::move(file)), rows_(kMostRows) {
    const std::optional<OpeningWord> own = OpeningWord::of_file(*file_);
    const OpeningWord word = own ? *own : word_for_later_part(options);
    records_.emplace(*file_, word, own ? sizeof word.bits : 0);
    RecordLayout layout{.bytes = sizeof(Record)};
    for (const Column& column : columns_with(word)) layout.members.push_back({column.name, column.type, column.offset});
    columns = layout.view(choose(layout.stored_columns()), reinterpret_cast<const std::byte*>(rows_.data()));
    time_tags = Coordinate{.unit = "ps"};
    metadata["opening_word"] = fmt::format("0x{:X}", word.bits);
  }

  u64 read() override {
    u64 count = 0;
    for (std::optional<Record> record; count < kMostRows && (record = records_->next());) {
      if (!record->is_fake()) rows_[count++] = *record;
    }
    if (count == 0 && records_->bytes_left() != 0) damage = describe_trailing(records_->bytes_left());
    return count;
  }

 private:
  std::unique_ptr<InputFile> file_;
  std::optional<Records> records_;
  std::vector<Record> rows_;
};

// One raw file in 4096 begins with such a word, so the first records must make sense too.
Evidence recognise(const InputFile& file) {
  constexpr int kRecordsTried = 8;
  const std::optional<OpeningWord> word = OpeningWord::of_file(file);
  if (!word) {
    const std::string name = file.path().filename();
    const bool is_named = std::ranges::any_of(std::array{"DataR_", "DataF_", "Data_CH", "SDataR_", "SDataF_"},
                                              [&](const char* start) { return name.starts_with(start); });
    return is_named && file.extension() == ".bin" ? Evidence::plausible : Evidence::none;
  }
  try {
    Records records(file, *word, sizeof word->bits);
    for (int tried = 0; tried < kRecordsTried && records.next();) ++tried;
    return Evidence::plausible;
  } catch (const InputError&) {
    return Evidence::none;
  }
}

std::unique_ptr<FrameReader> open_frames(std::unique_ptr<InputFile> file, const FormatOptions& options) {
  return std::make_unique<Frames>(std::move(file), options);
}

const FormatRegistration kRegistration(
    {"compass", {"channel", "board", "columns", "opening_word"}, recognise, open_frames});

}  // namespace

std::unique_ptr<ColumnReader> open_columns(std::unique_ptr<InputFile> file, const FormatOptions& options,
                                           const ChooseColumns& choose) {
  return std::make_unique<RecordColumns>(std::move(file), options, choose);
}

}  // namespace sluice::compass
