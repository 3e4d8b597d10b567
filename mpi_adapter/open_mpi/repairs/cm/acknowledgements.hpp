#pragma once

#include <set>
#include <utility>

#include "sluice/types.hpp"
#include "stack/stats/tags.hpp"

namespace sluice::open_mpi {

// mtl/ofi answers a synchronous send under that send's own tag. So of two like sends the earlier completes,
// even if a matched probe holds it back and the later was received. This gives each further one an answer of
// its own: a serial number goes out beside the sender's rank, and comes back in the communicator's place.
class Acknowledgements {
 public:
  // mtl/ofi posts the receive for an answer just before the send, on the same thread.
  uint64_t tag_to_await(PeerId peer, uint64_t tag) { return (tag & kAnswer) == 0 ? tag : await(peer, tag); }
  static Envelope envelope_to_send(const Envelope& envelope) {
    return (envelope.tag & kSynchronous) == 0 ? envelope : with_serial(envelope);
  }

  // The tag from which mtl/ofi makes its answer.
  static uint64_t tag_to_report(const Envelope& envelope) {
    return envelope.data >> kSerialPlace == 0 ? envelope.tag
                                              : numbered(envelope.tag, envelope.data >> kSerialPlace);
  }

  void note_answer(const MessageInfo& answer) { plain_.erase({answer.peer, answer.envelope.tag}); }

  static std::optional<MpiTag> read_tag(uint64_t bits, uint64_t ignore);

 private:
  // A tag has 32 bits of MPI's tag, these two, and 30 of the communicator.
  static constexpr uint64_t kSynchronous = uint64_t{1} << 32;
  static constexpr uint64_t kAnswer = uint64_t{1} << 33;
  static constexpr int kCommunicatorPlace = 34;
  static constexpr int kSerialPlace = 32;

  static uint64_t numbered(uint64_t tag, uint64_t serial) {
    return (tag & ((uint64_t{1} << kCommunicatorPlace) - 1)) | serial << kCommunicatorPlace;
  }
  static Envelope with_serial(Envelope envelope);
  uint64_t await(PeerId peer, uint64_t tag);

  std::set<std::pair<PeerId, uint64_t>> plain_;  // the answers awaited under mtl/ofi's own tags
  uint64_t count_ = 0;
};

}  // namespace sluice::open_mpi
