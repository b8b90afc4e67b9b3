#include "sluice/pipeline/text/gzip.hpp"

#include <zlib.h>

#include <algorithm>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

constexpr size_t kPackedBytes = size_t{64} << 10U;
constexpr size_t kUnpackedBytes = size_t{256} << 10U;

}  // namespace

Gunzip::Gunzip(ReadBytes read) : read_(std::move(read)) {}

Gunzip::~Gunzip() {
  if (stream_) inflateEnd(stream_.get());
}

size_t Gunzip::read(std::span<char> into) {
  while (!is_ready() && !is_plain_) advance();
  if (unpacked_.empty() && !fault_.empty()) throw InputError(fault_);
  if (unpacked_.empty()) return has_ended_ ? 0 : read_(into);
  const size_t count = unpacked_.copy(into.data(), into.size());
  unpacked_.remove_prefix(count);
  return count;
}

void Gunzip::advance() {
  if (!stream_) return tell_kind();
  if (needs_input()) {
    input_.resize(kPackedBytes);
    packed_ = {input_.data(), read_(input_)};
    has_ended_ = packed_.empty();
    if (has_ended_ && is_in_member_) fault_ = "its gzip data is cut off (truncated); `gzip -dc` recovers the start";
  }
  if (!has_ended_) inflate_some();
}

// It holds back no byte that cannot be gzip's, since a live pipe may have no more for now.
void Gunzip::tell_kind() {
  const size_t held = input_.size();
  input_.resize(kPackedBytes);
  input_.resize(held + read_(std::span(input_).subspan(held)));
  has_ended_ = input_.size() == held;
  if (input_.starts_with(kGzipMagic)) {
    constexpr int kGzipOnly = 16;
    stream_ = std::make_unique<z_stream>();
    if (inflateInit2(stream_.get(), MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
    packed_ = input_;
    output_.resize(kUnpackedBytes);
  } else if (has_ended_ || !kGzipMagic.starts_with(input_)) {
    is_plain_ = true;
    unpacked_ = input_;
  }
}

void Gunzip::inflate_some() {
  if (!is_in_member_) {
    // Tapes and block devices pad with zeros.
    packed_.remove_prefix(std::min(packed_.find_first_not_of('\0'), packed_.size()));
    if (packed_.empty()) return;
    inflateReset(stream_.get());
  }
  stream_->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed_.data()));
  stream_->avail_in = static_cast<uInt>(packed_.size());
  stream_->next_out = reinterpret_cast<Bytef*>(output_.data());
  stream_->avail_out = static_cast<uInt>(output_.size());
  const int status = inflate(stream_.get(), Z_NO_FLUSH);
  packed_.remove_prefix(packed_.size() - stream_->avail_in);
  is_in_member_ = status != Z_STREAM_END;
  may_hold_more_ = is_in_member_ && stream_->avail_out == 0;
  if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR) {
    unpacked_ = {output_.data(), output_.size() - stream_->avail_out};
  } else {
    fault_ = std::string("its gzip data is damaged: ") + (stream_->msg != nullptr ? stream_->msg : zError(status));
  }
}

}  // namespace sluice
