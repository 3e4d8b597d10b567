#include "tests/sim/pair.hpp"

namespace sluice::sim {
namespace {

using Kind = Access::Kind;

constexpr uint64_t kKey = 0x5eed;
constexpr uint64_t kBase = 0x7000;

class OneSided : public testing::Test, protected Pair {
 protected:
  OneSided() {
    network.wire = {.loss = 0.03, .corrupt = 0.01, .duplicate = 0.03, .reorder = 0.05};
    regions.add(kKey, {memory, kBase, true, true});
    b.core.expose(&regions);
  }

  Status post(Access access) {
    access.peer = a.peer(b);
    access.key = access.key == 0 ? kKey : access.key;
    access.address += kBase;
    return a.post(access);
  }

  Status await(size_t count) {
    EXPECT_TRUE(network.run_until([&] { return a.accessed.size() == count; }, 2min));
    return a.accessed.back().status;
  }

  Status run(const Access& access) {
    const size_t count = a.accessed.size() + 1;
    post(access);
    return await(count);
  }

  std::vector<std::byte> memory = std::vector<std::byte>(2 << 20);
  Regions regions;
};

TEST_F(OneSided, WritesAndReadsTakeEffectInTheirOrder) {
  std::vector<std::byte> model = memory;
  std::deque<std::vector<std::byte>> sources, results, expected;
  for (uint64_t i = 0; i < 200; i++) {
    const size_t size = network.random() % (i % 10 == 0 ? 1 << 20 : kEagerLimit) * (i != 7);
    const size_t at = network.random() % (model.size() - size);
    const MutableBytes place = std::span(model).subspan(at, size);
    if (network.random() % 2 == 0) {
      auto& source = sources.emplace_back(pattern(size, i));
      const bool inject = size <= kEagerLimit;
      post({.address = at, .source = source, .inject = inject});
      copy_bytes(place.data(), source);
      if (inject) fill_pattern(source, 0);
    } else {
      post({.kind = Kind::kRead, .address = at, .result = results.emplace_back(size)});
      expected.emplace_back(place.begin(), place.end());
    }
  }
  await(200);
  EXPECT_THAT(a.accessed, testing::Each(testing::Field(&Completion::status, Status::kOk)));
  EXPECT_TRUE(results == expected);
  EXPECT_TRUE(memory == model);
}

TEST_F(OneSided, AnAccessThatIsNotAllowedFailsAndWritesNothing) {
  const auto source = pattern(100'000);
  std::vector<std::byte> result(8);
  regions.add(1, {memory, kBase, true, false});
  regions.add(2, {memory, kBase, false, true});
  for (const uint64_t address : {memory.size() - source.size() + 1, ~uint64_t{0}, ~uint64_t{0} - kBase}) {
    EXPECT_EQ(run({.address = address, .source = source}), Status::kRefused);
  }
  EXPECT_EQ(run({.key = kKey + 1, .source = source}), Status::kRefused);
  EXPECT_EQ(run({.key = 1, .source = source}), Status::kRefused);
  EXPECT_EQ(run({.key = 1, .has_data = true}), Status::kRefused);
  EXPECT_EQ(run({.kind = Kind::kRead, .key = 2, .result = result}), Status::kRefused);
  regions.remove(kKey);
  EXPECT_EQ(run({.source = source}), Status::kRefused);
  EXPECT_TRUE(memory == std::vector<std::byte>(memory.size()));
  EXPECT_EQ(run({.key = 2, .address = memory.size() - source.size(), .source = source}), Status::kOk);
}

TEST_F(OneSided, EachAtomicHappensExactlyOnce) {
  const int64_t one = 1;
  std::vector<int64_t> fetched(500);
  for (int64_t& value : fetched) {
    post({.kind = Kind::kAtomic,
          .source = bytes_of(one),
          .result = std::as_writable_bytes(std::span(&value, 1)),
          .op = Operator::kSum,
          .datatype = Datatype::kInt64});
  }
  await(fetched.size());
  for (size_t i = 0; i < fetched.size(); i++) ASSERT_EQ(fetched[i], i);

  const std::array<int64_t, 2> values = {7, 8}, guesses = {500, 1};
  run({.kind = Kind::kAtomic,
       .source = bytes_of(values),
       .compare = bytes_of(guesses),
       .op = Operator::kSwapIfEqual,
       .datatype = Datatype::kInt64});
  EXPECT_THAT((load<std::array<int64_t, 2>>(memory.data())), testing::ElementsAre(7, 0));
}

TEST_F(OneSided, DataSignalsTheTargetOnceAllIsWritten) {
  const auto source = pattern(50'000);
  run({.source = source, .data = 42, .has_data = true});
  ASSERT_EQ(b.signalled.size(), 1);
  EXPECT_EQ(b.signalled[0].message.envelope.data, 42);
  EXPECT_EQ(b.signalled[0].received.size(), source.size());
}

TEST_F(OneSided, FailsWhenTheTargetIsLost) {
  ASSERT_EQ(run({}), Status::kOk);
  b.stop();
  EXPECT_EQ(run({}), Status::kPeerLost);
}

}  // namespace
}  // namespace sluice::sim
