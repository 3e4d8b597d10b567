#include "pcap/read/console_dump.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "stack/net/frames.hpp"

namespace sluice::pcap {
namespace {

constexpr size_t kRowSize = 16;
constexpr size_t kUsualHeaderOffset = 0x40;
constexpr size_t kMaxLine = 1024;
constexpr size_t kMaxBinary = 1 << 20;
constexpr size_t kMaxText = 256 << 20;

using Words = std::span<const std::string_view>;

std::optional<uint64_t> hex_number(std::string_view text) {
  uint64_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number, 16);
  if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size()) return std::nullopt;
  return number;
}

bool is_byte(std::string_view word) { return word.size() == 2 && hex_number(word); }

// Quote marks, punctuation and the no-break spaces of mail programs all part words.
std::vector<std::string_view> words_of(std::string_view line) {
  const auto parts = [](char c) {
    return c <= ' ' || c > '~' || std::string_view(">|,=\"").find(c) != std::string_view::npos;
  };
  std::vector<std::string_view> words;
  for (auto at = line.begin(); (at = std::find_if_not(at, line.end(), parts)) != line.end();) {
    const auto end = std::find_if(at, line.end(), parts);
    words.emplace_back(at, end);
    at = end;
  }
  return words;
}

// Removes everything up to "[host:pid]" from the line, and returns that. Launchers put labels before it.
std::string_view take_process(std::string_view& line) {
  const size_t close = line.rfind(']');
  const size_t open = line.rfind('[', close);
  if (close == line.npos || open == line.npos) return {};
  const std::string_view process = line.substr(open, close + 1 - open);
  line.remove_prefix(close + 1);
  return process;
}

struct Dump {
  std::vector<std::byte> buffer;
  std::optional<uint64_t> base;
  uint64_t header_offset = kUsualHeaderOffset;
  size_t row_end = 0;  // of the row that is being read

  void add_bytes(Words words) {
    for (const std::string_view word : words) {
      if (buffer.size() >= row_end || !is_byte(word)) return;
      buffer.push_back(static_cast<std::byte>(*hex_number(word)));
    }
  }

  // The addresses are those of the buffer, of the protocol headers, and of the usNIC header.
  void add_addresses(Words words) {
    for (const std::string_view word : words) {
      const auto address = word.starts_with("0x") ? hex_number(word.substr(2)) : std::nullopt;
      if (!address) continue;
      if (!base) base = address;
      if (*address - *base >= net::kIpv4DatagramHeaders) header_offset = *address - *base;
    }
  }

  Record frame() const {
    Bytes bytes = Bytes(buffer).subspan(std::min(header_offset - net::kIpv4DatagramHeaders, buffer.size()));
    size_t length = net::kIpv4DatagramHeaders;
    if (bytes.size() >= net::EthernetView::kSize + 4) {
      length = net::EthernetView::kSize + net::load_be16(&bytes[net::EthernetView::kSize + 2]);
    }
    bytes = bytes.first(std::min(length, bytes.size()));
    return {.bytes = bytes, .length = static_cast<uint32_t>(length), .known_usnic = true};
  }
};

class ConsoleCapture final : public Capture {
 public:
  void add_line(std::string_view line) {
    if (const std::string_view process = take_process(line); !process.empty()) process_ = process;
    const std::vector<std::string_view> words = words_of(line);
    if (words.empty()) return;
    if (std::ranges::search(words, std::array<std::string_view, 2>{"unrecognized", "payload"})) {
      start_dump();
    } else if (words[0].ends_with(':') && words.size() > 1 && is_byte(words[1])) {
      add_row(hex_number(words[0].substr(0, words[0].size() - 1)), Words(words).subspan(1));
    } else if (Dump* dump = current(); dump != nullptr && dump->row_end == 0) {
      dump->add_addresses(words);
    } else if (dump != nullptr && std::ranges::all_of(words, is_byte)) {
      dump->add_bytes(words);  // the rest of a wrapped row
    }
  }

  bool empty() const { return !has_rows_; }

  std::optional<Record> next() override {
    // Prose may quote the message without a dump.
    while (next_ < dumps_.size() && dumps_[next_].buffer.empty()) next_++;
    if (next_ == dumps_.size()) return std::nullopt;
    return dumps_[next_++].frame();
  }

  std::string flaw() const override { return {}; }

 private:
  void start_dump() {
    newest_[process_] = dumps_.size();
    dumps_.emplace_back();
  }

  Dump* current() {
    const auto found = newest_.find(process_);
    return found == newest_.end() ? nullptr : &dumps_[found->second];
  }

  void add_row(std::optional<uint64_t> offset, Words bytes) {
    if (offset == 0 && current() != nullptr && !current()->buffer.empty()) start_dump();
    Dump* dump = current();
    // After a row that is missing, the dump counts as cut short.
    if (dump == nullptr || offset != dump->buffer.size()) return;
    dump->row_end = *offset + kRowSize;
    dump->add_bytes(bytes);
    has_rows_ = true;
  }

  std::vector<Dump> dumps_;
  std::map<std::string, size_t> newest_;  // by process, since their lines interleave
  std::string process_;
  size_t next_ = 0;
  bool has_rows_ = false;
};

}  // namespace

std::unique_ptr<Capture> read_console_dumps(File file, const std::string& name) {
  auto capture = std::make_unique<ConsoleCapture>();
  std::string line;
  size_t size = 0;
  for (int letter = 0; (letter = std::getc(file.get())) != EOF;) {
    // A job's log may hold a stray zero byte. A file of another kind keeps having them.
    if (letter == 0 && size > kMaxBinary && capture->empty()) break;
    if (++size > kMaxText) {
      throw Error("{} is more than {} MiB of text; cut out the part with the dumps", name, kMaxText >> 20);
    }
    if (letter == '\n' || letter == '\r') {
      capture->add_line(lower_case(line));
      line.clear();
    } else if (line.size() < kMaxLine) {
      line += static_cast<char>(letter);
    }
  }
  capture->add_line(lower_case(line));
  if (std::ferror(file.get()) != 0) throw Error("cannot read all of {}; try again", name);
  if (capture->empty()) {
    throw Error(
        "{} is not a capture; give pcap, pcapng or UTF-8 text with usNIC dumps, plain or compressed with "
        "gzip, zstd or lz4",
        name);
  }
  return capture;
}

}  // namespace sluice::pcap
