#pragma once

#include "tools/why/ranks.hpp"

// The words for ranks and for what they do.
namespace sluice::tools {

// "rank 3 on node1", or "ranks 0-7, 12 on node1, node2 and 3 more hosts".
std::string who(const Ranks& ranks, RankList numbers);
// The peer of an operation or of a link, also if it is no rank of the job.
std::string who(const Ranks& ranks, const OperationSnapshot& operation);
std::string who(const PeerSnapshot& peer);

// The form of a verb that fits so many ranks.
inline const char* agreeing(const RankList& numbers, const char* for_one, const char* for_more) {
  return numbers.size() == 1 ? for_one : for_more;
}

std::string seconds_text(double seconds);
// "tag 7", or "any tag".
std::string tag_text(const OperationSnapshot& operation);
std::string communicator_text(const OperationSnapshot& operation);
// What follows "waits": "for tag 8 from PEER", "for PEER to receive tag 7", and so on.
std::string wait_text(const OperationSnapshot& operation, const std::string& peer);
// " (MPI_COMM_WORLD, 1 kB)", or as much of that as is known.
std::string particulars_text(const OperationSnapshot& operation);
// "computes", "is stopped by a signal", "waits for tag 8 from rank 0 on node1", and so on.
std::string doing_text(const Ranks& ranks, const Rank& rank, bool is_plural = false);

// "rank 2 on node2 has not reached the collective call (MPI_COMM_WORLD) that ranks 0-1 on node1 wait in; it
// ..."
std::string not_reached_text(const Ranks& ranks, const RankList& missing, const RankList& members);

// A few lines on what all ranks do, with like ranks folded into one. Those of `first` lead.
std::vector<std::string> folded_lines(const Ranks& ranks, const RankList& first);

}  // namespace sluice::tools
