#pragma once

#include "pcap/read/capture.hpp"

namespace sluice::pcap {

// The frames in the receive buffers that Open MPI's usNIC transport prints after "unrecognized payload type".
// The text may be quoted, wrapped, and mixed with other output. Throws Error if it holds no dump.
std::unique_ptr<Capture> read_console_dumps(File file, const std::string& name);

}  // namespace sluice::pcap
