#include <gmock/gmock.h>

#include "base/format.hpp"
#include "stack/stats/stats_file.hpp"
#include "tests/sim/network.hpp"
#include "tools/why/diagnosis.hpp"

namespace sluice::sim {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

// Ranks that answer as an Endpoint does, and are diagnosed as by `sluice why`.
class Job {
 public:
  // Each rank knows rank 0, and those within `reach`.
  explicit Job(uint32_t size, uint32_t per_host = 1, uint32_t reach = UINT32_MAX / 2) : size_(size) {
    network.steps_per_check = size > 16 ? UINT64_MAX : 1;
    for (uint32_t rank = 0; rank < size; rank++) add_rank(rank, rank / per_host, 7);
    for (uint32_t rank = 0; rank < size; rank++) {
      ranks[rank]->peer(*ranks[0]);
      const uint32_t most = rank == 0 ? size : std::min(reach, size);
      for (uint32_t step = 1; step < most; step++) {
        ranks[rank]->peer(*ranks[(rank + step) % size]);
        if (most < size) ranks[rank]->peer(*ranks[(rank + size - step) % size]);
      }
    }
  }

  Host& add_rank(uint32_t rank, uint32_t host, wire::JobId job) {
    const size_t index = ranks.size();
    core::Config config{.host = host + 1, .job = job, .rank = rank, .host_name = fmt::format("node{}", host)};
    config.describe_self = [this, index](size_t most) { return report_of(*ranks[index], most); };
    config.process_state_now = [this](wire::EndpointId id) {
      return stopped.contains(wire::rank_in(id)) ? wire::ProcessState::kStopped
                                                 : wire::ProcessState::kUnknown;
    };
    config.tells_of_trouble = true;
    return *ranks.emplace_back(&network.add_host(config));
  }

  // From now on it polls, as in a blocking call.
  void wait_in_mpi(uint32_t rank) {
    ranks[rank]->after_poll = [host = ranks[rank]] { host->core.activity().on_application_poll(false); };
  }

  void send_and_wait(uint32_t from, uint32_t to, uint64_t tag) {
    ranks[from]->send(*ranks[to], payload_, tag, SendMode::kDelivered);
    wait_in_mpi(from);
  }

  void receive_and_wait(uint32_t rank, uint32_t from, uint64_t tag) {
    ranks[rank]->receive(*ranks[from], payload_, tag);
    wait_in_mpi(rank);
  }

  core::SurveyResult survey(uint32_t asker = 0) {
    std::optional<core::SurveyResult> result;
    const Time start = network.now();
    ranks[asker]->core.survey([&](core::SurveyResult found) { result = std::move(found); });
    ranks[asker]->resume();
    EXPECT_TRUE(network.run_until([&] { return result.has_value(); }, 2s));
    took = network.now() - start;
    return result.value_or(core::SurveyResult{});
  }

  std::vector<std::string> why() {
    tools::Snapshots job;
    job.add_survey(survey_text(survey()) + report_of(*ranks[0], wire::kMaxEagerSize));
    job.complete();
    EXPECT_THAT(job.problems, IsEmpty());
    return tools::Diagnosis(job, tools::Diagnosis::Source::kLive).lines();
  }

  Network network;
  std::vector<Host*> ranks;
  std::set<uint32_t> stopped;
  Duration took{};

 private:
  std::string report_of(Host& host, size_t most) const {
    const wire::Address address = wire::decode_address(host.core.address());
    Stats stats{"sim", host.socket, host.counters, {.rank = address.rank(), .ranks = size_}};
    stats.read(host.core, host.core.peer_stats(), {.read = [](uint64_t tag, uint64_t) {
                 return MpiTag{0, static_cast<int32_t>(tag), static_cast<int32_t>(tag) < 0};
               }});
    return brief_text(stats, most);
  }

  uint32_t size_;
  std::vector<std::byte> payload_ = std::vector<std::byte>(1000);
};

constexpr uint64_t kCollective = 0xfffffff0;

TEST(Survey, TenThousandRanksAnswerWithinTwoSecondsThoughSomeAreDead) {
  constexpr uint32_t kSize = 10'000;
  Job job(kSize, 1, 202);
  job.network.wire.gigabits = 10;
  // Delegates, a whole group, and others.
  std::set<uint32_t> dead{101, 126, 201, 9999};
  for (uint32_t rank = 5001; rank <= 5100; rank++) dead.insert(rank);
  for (const uint32_t rank : dead) job.ranks[rank]->kill();
  for (uint32_t rank = 0; rank < kSize; rank++) {
    if (!dead.contains(rank)) job.receive_and_wait(rank, (rank + 1) % kSize, 3);
  }
  job.network.run_for(700ms);
  const std::vector<std::string> lines = job.why();
  std::printf("%.2f s\n", to_seconds(job.took));
  EXPECT_THAT(lines.front(), StartsWith("stuck: nothing comes from ranks 101, 126, 201, 5001-5100, 9999 on"));
  EXPECT_THAT(lines, testing::Contains(HasSubstr("wait for tag 3 from the rank 1 above")));
  EXPECT_THAT(lines.back(), HasSubstr("9896 of 10000 ranks"));
  EXPECT_LE(lines.size(), 6);
  for (const Host* host : job.ranks) ASSERT_LE(host->core.peer_stats().size(), 500);
}

TEST(Survey, CostsNothingUntilItIsAskedAndEndsWithTheLastAnswer) {
  Job job(200);
  job.network.run_for(3s);
  for (const Host* host : job.ranks) ASSERT_EQ(host->counters.tx_frames, 0);
  EXPECT_EQ(job.survey().reports.size(), 199);
  EXPECT_LT(job.took, 50ms);
  job.network.run_for(100s);
  for (const Host* host : job.ranks) ASSERT_EQ(host->counters.heartbeats, 0);
}

TEST(Survey, ItsLinkIsWatchedOnceAReceiveDependsOnIt) {
  Job job(2);
  job.survey();
  job.network.run_for(1s);
  job.ranks[1]->kill();
  job.network.run_for(100s);
  EXPECT_THAT(job.ranks[0]->reports, IsEmpty());
  job.ranks[0]->receive(*job.ranks[1], {});
  job.network.run_for(62s);
  EXPECT_THAT(job.ranks[0]->reports,
              testing::ElementsAre(StartsWith("lost peer 10.0.0.2:7000 (rank 1 on node1): ")));
}

TEST(Survey, AllAnswerOverAWireThatLosesAFifth) {
  Job job(150);
  job.network.wire.loss = 0.2;
  EXPECT_EQ(job.survey().reports.size(), 149);
}

TEST(Survey, ARankThatIsGoneIsNotLostForHavingBeenAsked) {
  Job job(3);
  job.ranks[0]->post(Receive{});
  job.ranks[2]->kill();
  EXPECT_EQ(job.survey().absentees.size(), 1);
  job.network.run_for(200s);
  for (const Host* host : job.ranks) EXPECT_THAT(host->reports, IsEmpty());
  EXPECT_THAT(job.ranks[0]->received, IsEmpty());
  for (Host* host : {job.ranks[0], job.ranks[1]}) host->close();
  EXPECT_TRUE(
      job.network.run_until([&] { return !job.ranks[0]->is_running() && !job.ranks[1]->is_running(); }, 1s));
}

TEST(Survey, APeerOfAnotherJobIsNeitherAskedNorAnswered) {
  Job job(2);
  Host& client = job.add_rank(1, 9, 8);
  job.ranks[0]->peer(client);
  EXPECT_EQ(job.survey().reports.size(), 1);
  EXPECT_EQ(client.counters.rx_frames, 0);

  wire::Address as_its_own = wire::decode_address(job.ranks[0]->core.address());
  as_its_own.job = 8;
  client.core.add_peer(wire::encode(as_its_own));
  EXPECT_THAT(job.survey(2).reports, IsEmpty());
  EXPECT_GT(job.ranks[0]->counters.drop_foreign, 0);
}

TEST(Why, NamesTheTagThatWasSentInPlaceOfTheOneThatIsWanted) {
  Job job(2);
  job.send_and_wait(0, 1, 7);
  job.receive_and_wait(1, 0, 8);
  job.network.run_for(5500ms);
  EXPECT_THAT(
      job.why(),
      testing::ElementsAre(
          "stuck: rank 1 on node1 waits for tag 8 from rank 0 on node0, which sent tag 7",
          StartsWith(
              "  rank 1 on node1 waits for tag 8 from rank 0 on node0 (MPI_COMM_WORLD, 1000 bytes), for 5."),
          StartsWith("  rank 0 on node0 waits for rank 1 on node1 to receive tag 7 (MPI_COMM_WORLD, 1000 "
                     "bytes), for 5."),
          "job 000007: 2 of 2 ranks on 2 hosts answered"));
}

TEST(Why, BlamesACycleAndNotTheCollectiveCallThatItHoldsUp) {
  Job job(6);
  for (const uint32_t rank : {0, 1, 2}) job.receive_and_wait(rank, rank + 1, kCollective);
  for (const uint32_t rank : {3, 4, 5}) job.send_and_wait(rank, 3 + (rank + 1) % 3, 5);
  job.network.run_for(1s);
  EXPECT_EQ(job.why().front(),
            "stuck: deadlock in a cycle: rank 3 on node3 waits for rank 4 to receive tag 5, rank 4 on node4 "
            "waits for "
            "rank 5 to receive tag 5, rank 5 on node5 waits for rank 3 to receive tag 5");
}

TEST(Why, AnEarlyMessageIsNoNearMissWhileItsSenderComputes) {
  Job job(2);
  job.ranks[0]->send(*job.ranks[1], {}, 7);
  job.receive_and_wait(1, 0, 8);
  job.network.run_for(1s);
  EXPECT_EQ(job.why().front(), "waiting: rank 0 on node0 computes outside MPI, while rank 1 on node1 waits");
}

TEST(Why, ARankThatWaitsForAnyOfItsWorkersIsHealthy) {
  Job job(4);
  job.ranks[0]->post(Receive{});
  job.wait_in_mpi(0);
  job.network.run_for(5s);
  EXPECT_THAT(job.why().front(), StartsWith("healthy"));
}

TEST(Why, GoesRoundACutLinkAndDoesNotTakeItForADeadlock) {
  Job job(3);
  job.ranks[0]->send(*job.ranks[1], {}, 1);
  job.ranks[1]->receive(*job.ranks[0], {}, 1);
  job.network.run_for(10ms);
  job.network.filter = [&](const Departure& packet) {
    return &packet.from == job.ranks[2] || packet.to == job.ranks[2]->socket;
  };
  job.ranks[0]->send(*job.ranks[1], {}, 1);
  job.receive_and_wait(0, 1, 1);
  job.receive_and_wait(1, 0, 1);
  job.network.run_for(3s);
  const std::vector<std::string> lines = job.why();
  EXPECT_THAT(lines.front(),
              StartsWith("stuck: the link from rank 0 on node0 to rank 1 on node1 (10.0.0.2:7000) is cut"));
  EXPECT_THAT(lines.back(), HasSubstr("3 of 3 ranks"));
}

TEST(Why, ARankOfTheSameHostTellsThatAnotherIsStopped) {
  Job job(6, 2);
  job.ranks[5]->stop();
  job.stopped = {5};
  job.receive_and_wait(2, 5, 1);
  job.network.run_for(1s);
  EXPECT_THAT(
      job.why().front(),
      testing::ContainsRegex("^stuck: rank 5 on .* is stopped by a signal, and rank 2 on node1 waits"));
  EXPECT_LT(job.took, 500ms);
}

void exchange(Job& job, uint32_t from, uint32_t to) {
  for (int i = 0; i < 2000; i++) {
    job.ranks[to]->receive(*job.ranks[from], {});
    job.ranks[from]->send(*job.ranks[to], {});
    job.network.run_for(200us);
  }
}

TEST(Why, NamesLossWhileItLastsAndRankZeroHearsOfItThroughACollector) {
  Job job(200);
  exchange(job, 90, 91);
  EXPECT_EQ(job.ranks[0]->core.trouble(), "");
  uint64_t count = 0;
  job.network.filter = [&](const Departure& packet) {
    return packet.to != job.ranks[91]->socket || ++count % 10 != 0;
  };
  exchange(job, 90, 91);
  job.network.filter = nullptr;
  EXPECT_THAT(
      job.why().front(),
      StartsWith("slow: the link from rank 90 on node90 to rank 91 on node91 (10.0.0.92:7000) loses"));
  EXPECT_THAT(job.ranks[0]->core.trouble(),
              testing::MatchesRegex("rank 90 on node90 had to resend .*rank 91 on node91."));
  job.network.run_for(60s);
  EXPECT_THAT(job.why().front(), StartsWith("healthy"));
}

TEST(Why, AReportStaysSmallWhateverTheQueuesHold) {
  Job job(2);
  job.network.steps_per_check = kStepsPerCheckAtScale;
  for (uint64_t tag = 100; tag < 20'000; tag++) {
    job.ranks[0]->send(*job.ranks[1], {}, tag);
    job.ranks[1]->receive(*job.ranks[0], {}, 100'000 + tag);
  }
  job.network.run_for(1s);
  EXPECT_THAT(job.survey().reports, testing::ElementsAre(testing::SizeIs(testing::Lt(6000))));
}

}  // namespace
}  // namespace sluice::sim
