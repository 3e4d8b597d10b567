#include "mpi_adapter/open_mpi/repairs/cm/acknowledgements.hpp"

#include "mpi_adapter/open_mpi/tags.hpp"

namespace sluice::open_mpi {
namespace {

// Above the number of any communicator that a process could have.
constexpr uint64_t kFirstSerial = uint64_t{1} << 29;

// Of the synchronous send that this thread is starting, or 0 if it has none.
thread_local uint64_t serial;

}  // namespace

[[gnu::noinline]] uint64_t Acknowledgements::await(PeerId peer, uint64_t tag) {
  serial = plain_.emplace(peer, tag).second ? 0 : kFirstSerial + count_++ % kFirstSerial;
  return serial == 0 ? tag : numbered(tag, serial);
}

std::optional<MpiTag> Acknowledgements::read_tag(uint64_t bits, uint64_t ignore) {
  const uint64_t communicator = bits >> kCommunicatorPlace;
  MpiTag tag = tag_in_low_half(bits, ignore);
  tag.is_answer = (bits & kAnswer) != 0;
  if (!tag.is_answer || communicator < kFirstSerial) tag.communicator = communicator;
  return tag;
}

[[gnu::noinline]] Envelope Acknowledgements::with_serial(Envelope envelope) {
  envelope.data |= serial << kSerialPlace;
  return envelope;
}

}  // namespace sluice::open_mpi
