#include "stack/host/guarded_copy.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "stack/wire/packet.hpp"

namespace sluice {

// The kernel reads the local side as a load would, but must pin the remote one, which it cannot do with a
// device's memory. So `from` is the local side, and the remote one is on the stack.
void guarded_copy(std::byte* to, Bytes from) {
  std::array<std::byte, wire::kMaxPacket> copy{};
  const iovec local{const_cast<std::byte*>(from.data()), from.size()};
  const iovec remote{copy.data(), copy.size()};
  const bool is_forbidden = process_vm_writev(getpid(), &local, 1, &remote, 1, 0) < 0 && errno != EFAULT;
  copy_bytes(to, is_forbidden ? from : Bytes(copy).first(from.size()));
}

}  // namespace sluice
