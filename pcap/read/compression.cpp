#include "pcap/read/compression.hpp"

#define ZLIB_CONST
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.hpp"
#include "driver/host/descriptor.hpp"

// Each format's own library, since libarchive does not check gzip's CRC: a damaged file would pass for a
// damaged network.
namespace sluice::pcap {

class Decompression::Codec {
 public:
  struct Step {
    size_t taken = 0;
    size_t given = 0;
    bool ends_frame = false;
    std::string flaw;
  };

  Codec() = default;
  Codec(const Codec&) = delete;
  virtual ~Codec() = default;

  virtual std::string_view name() const = 0;
  virtual Step step(Bytes in, MutableBytes out) = 0;

 protected:
  // A checksum comes after the data that it covers, which has then been read.
  std::string damaged(std::string_view detail) const {
    return fmt::format("has damaged {} data ({}), so faults in its frames may be the file's own", name(),
                       detail);
  }
};

namespace {

class Gzip final : public Decompression::Codec {
 public:
  Gzip() {
    constexpr int kWithGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  static bool knows(uint32_t magic) { return (magic & 0xffffff) == 0x088b1f; }
  std::string_view name() const override { return "gzip"; }

  Step step(Bytes in, MutableBytes out) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream_.avail_in = in.size();
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = out.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    Step done{in.size() - stream_.avail_in, out.size() - stream_.avail_out, status == Z_STREAM_END};
    if (done.ends_frame) {
      inflateReset(&stream_);
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
      done.flaw = damaged(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    return done;
  }

 private:
  z_stream stream_{};
};

class Zstd final : public Decompression::Codec {
 public:
  Zstd() {
    if (context_ == nullptr) throw std::bad_alloc();
  }
  ~Zstd() override { ZSTD_freeDCtx(context_); }

  // pzstd starts with a skippable frame.
  static bool knows(uint32_t magic) {
    return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
  }
  std::string_view name() const override { return "zstd"; }

  Step step(Bytes in, MutableBytes out) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(context_, &to, &from);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
      return {.flaw = "needs a zstd window of over 128 MiB; unpack it with `zstd -d --long=31`"};
    }
    if (ZSTD_isError(status) != 0) return {.flaw = damaged(ZSTD_getErrorName(status))};
    return {from.pos, to.pos, status == 0};
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

class Lz4 final : public Decompression::Codec {
 public:
  Lz4() {
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context_, LZ4F_VERSION)) != 0) throw std::bad_alloc();
  }
  ~Lz4() override { LZ4F_freeDecompressionContext(context_); }

  static bool knows(uint32_t magic) { return magic == 0x184d2204; }
  std::string_view name() const override { return "lz4"; }

  Step step(Bytes in, MutableBytes out) override {
    Step done{in.size(), out.size()};
    const size_t status = LZ4F_decompress(context_, out.data(), &done.given, in.data(), &done.taken, nullptr);
    if (LZ4F_isError(status) != 0) return {.flaw = damaged(LZ4F_getErrorName(status))};
    done.ends_frame = status == 0;
    return done;
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

std::unique_ptr<Decompression::Codec> codec_for(uint32_t magic) {
  if (Gzip::knows(magic)) return std::make_unique<Gzip>();
  if (Zstd::knows(magic)) return std::make_unique<Zstd>();
  return std::make_unique<Lz4>();
}

}  // namespace

bool is_compressed(uint32_t magic) { return Gzip::knows(magic) || Zstd::knows(magic) || Lz4::knows(magic); }

Decompression::Decompression(File source, uint32_t magic)
    : source_(std::move(source)), codec_(codec_for(magic)) {}

Decompression::~Decompression() = default;

File Decompression::open() {
  const auto read = [](void* self, char* data, size_t size) {
    return static_cast<Decompression*>(self)->read(std::as_writable_bytes(std::span(data, size)));
  };
  File file(fopencookie(this, "rb", {.read = read}));
  if (!file) throw std::bad_alloc();
  return file;
}

ssize_t Decompression::read(MutableBytes out) {
  while (flaw_.empty()) {
    // Tapes and block devices pad a file with zeros, and no frame starts with one.
    while (is_between_frames_ && !input_.empty() && input_.front() == std::byte{}) input_ = input_.subspan(1);
    // A codec may hold output back, so it is asked before the file is.
    if (!is_between_frames_ || !input_.empty()) {
      Codec::Step step = codec_->step(input_, out);
      input_ = input_.subspan(step.taken);
      is_between_frames_ = step.ends_frame;
      flaw_ = std::move(step.flaw);
      if (step.given > 0) return static_cast<ssize_t>(step.given);
    }
    if (flaw_.empty() && input_.empty() && !refill() && flaw_.empty()) return 0;
  }
  has_failed_ = true;
  return -1;
}

bool Decompression::refill() {
  input_ = Bytes(buffer_).first(std::fread(buffer_.data(), 1, buffer_.size(), source_.get()));
  if (!input_.empty()) return true;
  if (std::ferror(source_.get()) != 0) {
    flaw_ = "cannot be read to its end: " + error_text();
  } else if (!is_between_frames_) {
    flaw_ = fmt::format("is cut off within its {} data", codec_->name());
  }
  return false;
}

}  // namespace sluice::pcap
