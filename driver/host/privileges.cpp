#include "driver/host/privileges.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace sluice {

bool has_capability(int capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  syscall(SYS_capget, &header, sets.data());
  return (sets.at(CAP_TO_INDEX(capability)).effective & CAP_TO_MASK(capability)) != 0;
}

void require_locked_memory(size_t bytes, std::string_view user) {
  rlimit limit{};
  if (has_capability(CAP_IPC_LOCK) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= bytes)
    return;
  throw Error(
      "{} locks {} KiB of memory, and the limit is {} KiB; run \"ulimit -l unlimited\", which memlock in "
      "/etc/security/limits.conf must allow",
      user, bytes >> 10, limit.rlim_cur >> 10);
}

}  // namespace sluice
