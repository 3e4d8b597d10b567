#pragma once

#include <filesystem>

#include "stack/stats/stats.hpp"

namespace sluice {

// Keys may be added within a format. None is removed or changes its meaning.
inline constexpr int kStatsFormat = 1;

// The JSON that docs/reference/counters.md describes. If there are more links, the most telling are listed.
std::string stats_text(const Stats& stats, size_t most_links = SIZE_MAX);

// The same in one line of at most so many bytes, with few links and without what is 0 or empty.
std::string brief_text(const Stats& stats, size_t most_bytes);

// A line for each rank: its brief text, or what is known of one that gave none.
std::string survey_text(core::SurveyResult result);

// What a digest of an MPI_COMM_WORLD is called. Empty for 0.
std::string world_text(wire::JobId world);

// Replaces the file in one step, so that a reader never sees half of it. Throws Error.
void write_stats(const std::filesystem::path& file, const std::string& text);

}  // namespace sluice
