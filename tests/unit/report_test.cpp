#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>

#include "base/clock.hpp"
#include "base/launchers.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice {
namespace {

// Standard error is a pipe, as under Hydra.
class Failure : public testing::Test {
 protected:
  void SetUp() override {
    setenv("PMI_FD", "9", 1);
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    reading_end = Descriptor(ends[0]);
    ASSERT_GE(dup2(Descriptor(ends[1]).get(), STDERR_FILENO), 0);
  }
  void TearDown() override {
    dup2(original.get(), STDERR_FILENO);
    unsetenv("PMI_FD");
  }

  std::string read_all() const {
    std::array<char, 100> text{};
    return read(reading_end.get(), text.data(), text.size() - 1) > 0 ? text.data() : "";
  }

  Descriptor original{dup(STDERR_FILENO)};
  Descriptor reading_end;
};

TEST_F(Failure, WaitsForASlowLauncher) {
  std::atomic<bool> has_begun_to_read = false;
  const std::jthread launcher([&] {
    std::this_thread::sleep_for(10ms);
    has_begun_to_read = true;
    EXPECT_EQ(read_all(), "sluice: the cause\n");
  });
  const Time start = steady_now();
  report_failure("the cause");
  EXPECT_TRUE(has_begun_to_read || steady_now() - start >= 250ms) << "it may only give up after that long";
}

TEST_F(Failure, GoesOnIfNobodyReads) {
  report_failure("the cause");
  EXPECT_EQ(read_all(), "sluice: the cause\n");
}

}  // namespace
}  // namespace sluice
