#pragma once

#include <vector>

#include "base/bytes.hpp"

namespace sluice::fuzz {

// Makes the input from which a FuzzedDataProvider gives back these values, if it is asked in the same order.
// It takes strings of bytes from the front, and numbers from the back.
class InputWriter {
 public:
  // For a number whose range starts at 0 and fits in this type, but in no smaller one.
  template <class Number>
  InputWriter& number(Number value) {
    for (size_t i = sizeof value; i-- > 0;) back_.push_back(bytes_of(value)[i]);
    return *this;
  }
  InputWriter& flag(bool value) { return number<uint8_t>(value); }
  InputWriter& bytes(Bytes value) {
    front_.insert(front_.end(), value.begin(), value.end());
    return *this;
  }

  std::vector<std::byte> input() const {
    std::vector<std::byte> whole = front_;
    whole.insert(whole.end(), back_.rbegin(), back_.rend());
    return whole;
  }

 private:
  std::vector<std::byte> front_;
  std::vector<std::byte> back_;
};

}  // namespace sluice::fuzz
