#include "sluice/stages/io/unpacked_stream.hpp"

#include <zlib.h>

#include <algorithm>

#include "sluice/pipeline/settings/mistake.hpp"

namespace sluice {
namespace {

constexpr size_t kPackedBytes = size_t{64} << 10U;
constexpr size_t kUnpackedBytes = size_t{256} << 10U;

}  // namespace

UnpackedStream::UnpackedStream(std::unique_ptr<ByteStream> bytes) : bytes_(std::move(bytes)) {}

UnpackedStream::~UnpackedStream() {
  if (stream_) inflateEnd(stream_.get());
}

bool UnpackedStream::is_gzip() {
  while (!stream_ && !is_plain_) advance();
  return !is_plain_;
}

size_t UnpackedStream::read_some(std::span<std::byte> into) {
  while (!is_ready() && !is_plain_) advance();
  if (unpacked_.empty() && !fault_.empty()) throw InputError(fault_);
  if (unpacked_.empty()) return has_ended_ ? 0 : bytes_->read_some(into);
  const size_t count = unpacked_.copy(reinterpret_cast<char*>(into.data()), into.size());
  unpacked_.remove_prefix(count);
  return count;
}

// Packed bytes may come that unpack to nothing yet.
bool UnpackedStream::wait(Duration timeout) {
  if (is_ready()) return true;
  if (is_plain_) return bytes_->wait(timeout);
  if (needs_input() && !bytes_->wait(timeout)) return false;
  advance();
  return is_ready();
}

void UnpackedStream::advance() {
  if (!stream_) return look_for_magic();
  if (needs_input()) {
    input_.clear();
    append_input();
    packed_ = input_;
    if (has_ended_ && is_in_member_) fault_ = "its gzip data is cut off (truncated); `gzip -dc` recovers the start";
  }
  if (!has_ended_) inflate_some();
}

void UnpackedStream::append_input() {
  const size_t held = input_.size();
  input_.resize(kPackedBytes);
  input_.resize(held + bytes_->read_some(std::as_writable_bytes(std::span(input_).subspan(held))));
  has_ended_ = input_.size() == held;
}

// It holds back no byte that cannot be gzip's, since a live pipe may have no more for now.
void UnpackedStream::look_for_magic() {
  append_input();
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

void UnpackedStream::inflate_some() {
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
