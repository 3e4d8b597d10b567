#pragma once

#include "base/bytes.hpp"
#include "driver/host/descriptor.hpp"

// A rank's files are by-products of its job, which must outlive a lack of room for them.
namespace sluice {

// Gives how much was written. If that is not all, errno says why. Raises no signal.
size_t write_all(const Descriptor& file, Bytes bytes);

// A full disk, a quota, or "ulimit -f".
inline bool is_lack_of_room(int code) { return code == ENOSPC || code == EDQUOT || code == EFBIG; }

// The end of the line that reports a failed write: the cause, that the job goes on, and the cure.
std::string write_failure_text(int code = errno);

}  // namespace sluice
