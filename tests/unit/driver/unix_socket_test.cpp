#include "driver/host/unix_socket.hpp"

#include <gtest/gtest.h>

namespace sluice {
namespace {

TEST(UnixSocket, GivesTheLastWordsOfAnEndThatClosedWithoutReading) {
  const std::string name = "sluice-test-" + std::to_string(getpid());
  const Descriptor listener = listen_on_name(name);
  const Descriptor ours = connect_to_name(name);
  Descriptor theirs = accept_from(listener);
  uint32_t word = 0;
  const auto buffer = std::as_writable_bytes(std::span(&word, 1));
  EXPECT_FALSE(receive_message(ours, buffer));

  ASSERT_TRUE(send_message(ours, bytes_of(uint32_t{1})));
  ASSERT_TRUE(send_message(theirs, bytes_of(uint32_t{2}), listener));
  theirs = {};

  const UnixMessage last = receive_message(ours, buffer).value_or(UnixMessage{});
  EXPECT_EQ(last.size, sizeof word);
  EXPECT_EQ(word, 2U);
  EXPECT_TRUE(is_bound_to(last.attached.get(), name));
  EXPECT_EQ(receive_message(ours, buffer).value_or(UnixMessage{.size = 1}).size, 0U);
}

}  // namespace
}  // namespace sluice
