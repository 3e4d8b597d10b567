#pragma once

#include "driver/driver.hpp"

namespace sluice {

// What every driver of Layer::kEthernet can also do.
class FrameDriver : public Driver {
 public:
  // Sends a copy of the frame and leaves the loan as it is: ARP and ping are answered during receive(), when
  // the stack may have half filled the buffers that it holds.
  virtual void send_copy(Bytes frame) = 0;
};

}  // namespace sluice
