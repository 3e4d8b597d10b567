#pragma once

#include <gtest/gtest.h>

#include <map>

#include "stack/message/message_engine.hpp"

namespace sluice::message {

using Buffer = std::vector<std::byte>;
using Cookies = std::vector<uint64_t>;

inline Buffer pattern(size_t size) {
  Buffer bytes(size);
  for (size_t i = 0; i < size; i++) bytes[i] = static_cast<std::byte>(i % 251 + 1);
  return bytes;
}

// One message engine. The test is its application, its transport, and its peers, whose records it writes.
class Rig : public testing::Test, public CompletionHandler, public Transport {
 protected:
  static constexpr uint64_t kFirstOffset = 1000;

  // The cookie of each operation is its tag.
  Status send(Bytes payload, uint64_t tag = 0, SendMode mode = SendMode::kNormal) {
    return engine.send(channel(), {peer, payload, {tag}, {nullptr, tag}, mode});
  }
  Status receive(MutableBytes buffer, uint64_t tag = 0, void* context = nullptr) {
    return engine.receive({{peer, tag}, buffer, {context, tag}});
  }
  Status receive_from_any(uint64_t tag = 0, void* context = nullptr) {
    return engine.receive({{kAnyPeer, tag}, {}, {context, tag}});
  }

  // False if the engine takes the record for a breach of the protocol.
  template <class Record>
  bool arrive(const Record& record, Bytes payload = {}) {
    Buffer bytes(sizeof record + payload.size());
    store(bytes.data(), record);
    copy_bytes(bytes.data() + sizeof record, payload);
    const uint64_t offset = channel().inbox.pending().end;
    return engine.on_data(channel(), wire::Lane::kOrdered, offset, bytes, offset + bytes.size());
  }
  bool eager(uint64_t tag, Bytes payload = {}) {
    return arrive(wire::EagerRecord{.size = static_cast<uint16_t>(payload.size()), .tag = tag}, payload);
  }
  void request(uint64_t tag, uint64_t size, uint8_t flags = 0) {
    EXPECT_TRUE(arrive(wire::RequestRecord{.flags = flags, .tag = tag, .size = size, .transfer = tag}));
  }
  void bulk(Bytes bytes) {
    const uint64_t offset = channel().bulk_in.begin;
    EXPECT_TRUE(engine.on_data(channel(), wire::Lane::kBulk, offset, bytes, offset + bytes.size()));
  }
  void acknowledge_all() { engine.on_acked(channel(), channel().outbox.end(), channel().bulk_out.end); }

  // The next record that the engine has for the peer, which must be of this type. Its payload goes to
  // `carried`.
  template <class Record>
  Record next() {
    if (!has_next()) throw std::runtime_error("the engine has written no record");
    const std::byte* start = channel().outbox.view({cursor(), channel().outbox.end()}).data();
    if (load<wire::RecordType>(start) != Record().type)
      throw std::runtime_error("another record comes first");
    carried.assign(start + sizeof(Record), start + wire::record_size(start));
    cursor() += wire::record_size(start);
    return load<Record>(start);
  }
  bool has_next() { return cursor() < channel().outbox.end(); }
  // Whether the transport was told of records since the last call.
  bool woken() { return std::exchange(woken_, false); }
  Channel& channel() { return engine.channel(peer); }

  // Takes the completions so far, which must all have this status.
  Cookies take(std::vector<Completion>& completions, Status status = Status::kOk) const {
    engine.check_invariants();
    Cookies cookies;
    for (const Completion& completion : std::exchange(completions, {})) {
      EXPECT_EQ(completion.status, status);
      cookies.push_back(completion.ticket.cookie);
    }
    return cookies;
  }
  void TearDown() override { engine.check_invariants(); }

  PeerId peer = 1;  // whom the helpers above mean
  Counters counters;
  MessageEngine engine{*this, counters, *this, kFirstOffset};
  std::vector<Completion> sent, received, accessed, signalled;
  Buffer carried;
  Buffer ring;       // what the transport offers for a record to be written in, if it is not empty
  size_t limit = 0;  // of a large message's unscheduled bytes
  bool defers_credit = false;

 private:
  uint64_t& cursor() {
    uint64_t& offset = cursors_[peer];
    return offset = std::max(offset, channel().outbox.begin());
  }

  void on_sent(const Completion& completion) override { sent.push_back(completion); }
  void on_received(const Completion& completion) override { received.push_back(completion); }
  void on_accessed(const Completion& completion) override { accessed.push_back(completion); }
  void on_signalled(const Completion& completion) override { signalled.push_back(completion); }

  void on_send(Channel& /*channel*/, bool /*may_hold*/) override {}
  void connect(Channel& /*channel*/) override {}
  void wake(Channel& /*channel*/) override { woken_ = true; }
  MutableBytes reserve(Channel& /*channel*/, size_t least, size_t most) override {
    return least <= ring.size() ? MutableBytes(ring).first(std::min(most, ring.size())) : MutableBytes{};
  }
  size_t unscheduled_part(size_t /*size*/) const override { return limit; }
  bool puts_credit_later(Channel& /*channel*/) override { return defers_credit; }

  std::map<PeerId, uint64_t> cursors_;
  bool woken_ = false;
};

}  // namespace sluice::message
