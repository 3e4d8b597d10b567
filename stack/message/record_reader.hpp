#pragma once

#include "sluice/types.hpp"
#include "stack/message/byte_window.hpp"
#include "stack/wire/record.hpp"

namespace sluice::message {

// Makes whole records, in order, from the bytes of an ordered lane. It stores only those that came early, or
// are only part of a record.
class RecordReader {
 public:
  RecordReader(BufferPool& buffers, uint64_t first_offset) : stored_(buffers, first_offset) {}

  // From the start of the next record to the end of the furthest byte that has come.
  Range pending() const { return {stored_.begin(), stored_.end()}; }
  void discard() { stored_.drop_below(stored_.end()); }

  // The bytes start at or above the last call's `contiguous_end`, and all below this one's have now arrived.
  // Calls on_record(start) for each record that is now whole. Returns false if on_record() does, or if a
  // record has an impossible type or size.
  template <class OnRecord>
  bool read(uint64_t offset, Bytes bytes, uint64_t contiguous_end, OnRecord on_record) {
    // Whole records in their turn are read straight from the packet.
    const bool in_turn = stored_.empty() && offset == stored_.begin();
    if (!in_turn) [[unlikely]] {
      copy_bytes(stored_.extend(offset, offset + bytes.size()), bytes);
      bytes = stored_.view({stored_.begin(), contiguous_end});
    }
    while (bytes.size() >= wire::kRecordPrefixSize) {
      const size_t size = wire::record_size(bytes.data());
      if (size > bytes.size()) break;
      if (size == 0 || !on_record(bytes.data())) return false;
      bytes = bytes.subspan(size);
    }
    stored_.drop_below(contiguous_end - bytes.size());
    if (in_turn && !bytes.empty()) keep_start_of_record(bytes);
    return true;
  }

 private:
  void keep_start_of_record(Bytes bytes) {
    if (bytes.size() >= wire::kRecordPrefixSize) stored_.reserve(wire::record_size(bytes.data()));
    copy_bytes(stored_.append(bytes.size()), bytes);
  }

  ByteWindow stored_;
};

// What an eager or a request record says of its message.
template <class Record>
MessageInfo info_of(PeerId sender, const Record& record) {
  return {
      sender,
      {record.tag, record.data, (record.flags & wire::kHasData) != 0, (record.flags & wire::kUntagged) != 0},
      record.size};
}

}  // namespace sluice::message
