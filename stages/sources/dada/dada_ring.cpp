#include "sluice/stages/sources/dada/dada_ring.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/shm.h>

#include <system_error>
#include <utility>

#include "sluice/pipeline/settings/mistake.hpp"
#include "sluice/stages/formats/dada_header.hpp"

namespace sluice {

// PSRDADA's ipcbuf_t. No function tells a reader its own number.
struct DadaRing::Buffers {
  std::array<int, 3> state_and_ids;
  std::array<void*, 3> shared_state;
  char** addresses;
  std::array<void*, 3> bookkeeping;
  std::array<u64, 3> counters;
  int reader;
};

// The start of its dada_hdu_t.
struct DadaRing::Unit {
  void* log;
  Buffers* data;
  Buffers* headers;
};

struct DadaRing::Library {
  static void* load() {
    if (void* library = dlopen("libpsrdada.so", RTLD_NOW)) return library;
    throw InputError(
        fmt::format("cannot load PSRDADA's library ({}). Install PSRDADA, and add its folder to "
                    "LD_LIBRARY_PATH",
                    dlerror()));
  }

  template <class Function>
  Function* find(const char* name) const {
    if (void* symbol = dlsym(handle, name)) return reinterpret_cast<Function*>(symbol);
    throw InputError(fmt::format("this PSRDADA library is too old: it lacks {}", name));
  }

  using Action = int(Buffers*);
  using Count = u64(Buffers*);
  using ReaderCount = u64(Buffers*, int);

  void* handle;
  void* (*open_log)(const char*, char) = find<void*(const char*, char)>("multilog_open");
  int (*close_log)(void*) = find<int(void*)>("multilog_close");
  Unit* (*create)(void*) = find<Unit*(void*)>("dada_hdu_create");
  void (*destroy)(Unit*) = find<void(Unit*)>("dada_hdu_destroy");
  void (*set_key)(Unit*, key_t) = find<void(Unit*, key_t)>("dada_hdu_set_key");
  int (*connect)(Unit*) = find<int(Unit*)>("dada_hdu_connect");
  char** (*addresses)(Unit*, u64*, u64*) = find<char**(Unit*, u64*, u64*)>("dada_hdu_db_addresses");
  char* (*open_next)(Buffers*, u64*) = find<char*(Buffers*, u64*)>("ipcbuf_get_next_read");
  int (*is_place_free)(Buffers*, int) = find<int(Buffers*, int)>("ipcbuf_get_reader_conn_iread");
  Action* lock = find<Action>("ipcbuf_lock_read");
  Action* unlock = find<Action>("ipcbuf_unlock_read");
  Action* clear = find<Action>("ipcbuf_mark_cleared");
  Action* has_ended = find<Action>("ipcbuf_eod");
  Action* reset = find<Action>("ipcbuf_reset");
  Action* readers = find<Action>("ipcbuf_get_nreaders");
  Action* free_places = find<Action>("ipcbuf_get_read_semaphore_count");
  Action* gpu = find<Action>("ipcbuf_get_device");
  Count* buffers = find<Count>("ipcbuf_get_nbufs");
  Count* buffer_bytes = find<Count>("ipcbuf_get_bufsz");
  Count* written = find<Count>("ipcbuf_get_write_count");
  Count* bytes_read = find<Count>("ipcbuf_tell_read");
  ReaderCount* read = find<ReaderCount>("ipcbuf_get_read_count_iread");
  ReaderCount* full = find<ReaderCount>("ipcbuf_get_nfull_iread");
  ReaderCount* spare_ends = find<ReaderCount>("ipcbuf_get_eodack_iread");

  [[nodiscard]] std::span<std::byte> buffer(Buffers* ring, u64 number) const {
    return {reinterpret_cast<std::byte*>(ring->addresses[number % buffers(ring)]), buffer_bytes(ring)};
  }
};

namespace {

constexpr u64 kDadaTransfers = 8;  // the ends of data that a ring can hold
constexpr u64 kDadaFailure = ~u64{0};

}  // namespace

DadaRing::DadaRing(u32 key) : key_(key), library_(std::make_unique<Library>(Library{Library::load()})) {
  // The library would print its own complaints. The headers' ring has the next key.
  for (const u32 part : {key, key + 1}) {
    if (shmget(static_cast<key_t>(part), 0, SHM_R | SHM_W) >= 0) continue;
    throw InputError(errno == ENOENT
                         ? fmt::format("there is no PSRDADA ring with the key {0:x}; `dada_db -k {0:x}` makes one", key)
                         : fmt::format("cannot open the ring {:x}: {}", key, std::generic_category().message(errno)));
  }
  log_ = library_->open_log("sluice", 0);
  unit_ = library_->create(log_);
  library_->set_key(unit_, static_cast<key_t>(key));
  u64 unused = 0;
  const char* fault = nullptr;
  if (library_->connect(unit_) != 0) {
    fault = "it is no PSRDADA ring, or another version of PSRDADA made it";
  } else if (unit_->data->addresses != library_->addresses(unit_, &unused, &unused) || unit_->data->reader != -1) {
    fault = "this version of PSRDADA's library is not supported";
  } else if (library_->gpu(unit_->data) >= 0) {
    fault = "its buffers are on a GPU, and must be in host memory";
  }
  if (fault == nullptr) return;
  library_->destroy(unit_);
  library_->close_log(log_);
  throw InputError(fmt::format("cannot read the ring {:x}: {}", key, fault));
}

DadaRing::~DadaRing() {
  if (has_joined_ && exists()) {
    // The library cannot put back a buffer that it has opened.
    if (has_opened_ && library_->clear(unit_->data) == 0 && library_->has_ended(unit_->data) != 0) end_observation();
    library_->unlock(unit_->data);
    library_->unlock(unit_->headers);
  }
  library_->destroy(unit_);
  library_->close_log(log_);
}

void DadaRing::check(bool succeeded, const char* doing) const {
  if (!succeeded)
    throw InputError(fmt::format("the ring {:x} {} while {}", key_, exists() ? "failed" : "was destroyed", doing));
}

void DadaRing::join() {
  if (library_->free_places(unit_->headers) < 1 || library_->free_places(unit_->data) < 1) {
    throw InputError(fmt::format("the ring {:x} has all its {} readers already; `dada_db -r` makes one for more", key_,
                                 library_->readers(unit_->data)));
  }
  check(library_->lock(unit_->headers) == 0 && library_->lock(unit_->data) == 0, "taking a reader");
  has_joined_ = true;
}

bool DadaRing::exists() const {
  return library_->full(unit_->data, 0) != kDadaFailure;
}

std::vector<std::span<std::byte>> DadaRing::buffers() const {
  std::vector<std::span<std::byte>> all;
  for (u64 number = 0; number < library_->buffers(unit_->data); ++number)
    all.push_back(library_->buffer(unit_->data, number));
  return all;
}

// Before join(), the place that it would take: the free one that is furthest behind.
int DadaRing::reader_of(Buffers* ring) const {
  if (has_joined_) return ring->reader;
  const auto rank_of = [&](int place) {
    return std::pair(library_->is_place_free(ring, place) == 0, library_->read(ring, place));
  };
  int chosen = 0;
  for (int place = 1; place < library_->readers(ring); ++place)
    chosen = rank_of(place) < rank_of(chosen) ? place : chosen;
  return chosen;
}

u64 DadaRing::full_buffers(Buffers* ring) const {
  const u64 full = library_->full(ring, reader_of(ring));
  return full == kDadaFailure ? 0 : full;
}

std::optional<std::string> DadaRing::header() {
  Buffers* ring = unit_->headers;
  if (full_buffers(ring) == 0) return std::nullopt;
  const std::span<const std::byte> bytes = library_->buffer(ring, library_->read(ring, reader_of(ring)));
  return std::string(reinterpret_cast<const char*>(bytes.data()), std::min<u64>(bytes.size(), kLongestDadaHeader));
}

std::span<const std::byte> DadaRing::any_samples() const {
  const u64 written = library_->written(unit_->data);
  const u64 full = full_buffers(unit_->data);
  if (full == 0 || written != library_->written(unit_->data)) return {};
  return library_->buffer(unit_->data, written - full);
}

bool DadaRing::has_samples() const {
  return full_buffers(unit_->data) != 0;
}

u64 DadaRing::bytes_taken() const {
  return library_->bytes_read(unit_->data);
}

// The library has one buffer open at a time, which would leave the GPU's link idle between two. But while no end of
// data waits, all full buffers are whole and follow one another, so they can be read before they are opened.
std::optional<std::span<const std::byte>> DadaRing::take() {
  Buffers* ring = unit_->data;
  if (full_buffers(ring) + (has_opened_ ? 1 : 0) <= taken_) return std::nullopt;
  if (is_past_first_ && library_->spare_ends(ring, ring->reader) == kDadaTransfers)
    return library_->buffer(ring, library_->read(ring, ring->reader) + taken_++);
  if (taken_ != 0) return std::nullopt;
  u64 bytes = 0;
  const char* samples = library_->open_next(ring, &bytes);
  check(samples != nullptr && bytes <= library_->buffer_bytes(ring), "giving a buffer");
  has_opened_ = is_past_first_ = true;
  taken_ = 1;
  return std::as_bytes(std::span(samples, bytes));
}

bool DadaRing::release() {
  Buffers* ring = unit_->data;
  u64 bytes = 0;
  check(
      (std::exchange(has_opened_, false) || library_->open_next(ring, &bytes) != nullptr) && library_->clear(ring) == 0,
      "taking a buffer back");
  --taken_;
  return library_->has_ended(ring) != 0;
}

void DadaRing::end_observation() {
  is_past_first_ = false;
  library_->reset(unit_->data);
  skip_header();
}

// A writer ends one observation before it sends the next header. The order of these two questions matters.
bool DadaRing::is_header_abandoned() const {
  return full_buffers(unit_->headers) > 1 && library_->spare_ends(unit_->data, unit_->data->reader) == kDadaTransfers;
}

void DadaRing::skip_header() {
  u64 bytes = 0;
  if (full_buffers(unit_->headers) == 0 || library_->open_next(unit_->headers, &bytes) == nullptr) return;
  library_->clear(unit_->headers);
  if (library_->has_ended(unit_->headers) != 0) library_->reset(unit_->headers);
}

}  // namespace sluice
