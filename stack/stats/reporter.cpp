#include "stack/stats/reporter.hpp"

namespace sluice {

Reporter::Reporter(wire::EndpointId id, std::filesystem::path file, const Launch& launch) : socket_(id) {
  if (!file.empty()) saver_.emplace(std::move(file), launch);
}

bool Reporter::on_tick() {
  if (std::optional<Stats> stats = stats_.collect()) hand_out(std::move(*stats));
  if (auto result = survey_.collect()) socket_.answer(Request::kSurvey, survey_text(std::move(*result)));
  socket_.accept_clients();
  saver_waits_ |= saver_ && saver_->is_due();
  const bool wants_stats =
      saver_waits_ || socket_.is_asked(Request::kStats) || socket_.is_asked(Request::kBrief);
  const bool wants_survey = socket_.is_asked(Request::kSurvey);
  if (wants_stats && stats_.ask()) is_asked_ = true;
  if (wants_survey && survey_.ask()) is_asked_ = true;
  return wants_stats || wants_survey;
}

void Reporter::hand_out(Stats stats) {
  if (socket_.is_asked(Request::kStats)) socket_.answer(Request::kStats, stats_text(stats));
  if (socket_.is_asked(Request::kBrief))
    socket_.answer(Request::kBrief, brief_text(stats, wire::kMaxEagerSize));
  if (saver_ && std::exchange(saver_waits_, false)) saver_->offer(std::move(stats));
}

void Reporter::serve(core::Core& core, const std::function<Stats()>& stats) {
  is_asked_ = false;
  if (stats_.take_up()) stats_.supply(stats());
  if (survey_.take_up())
    core.survey([this](core::SurveyResult result) { survey_.supply(std::move(result)); });
}

}  // namespace sluice
