#pragma once

#include "stack/core/connection/connection_manager.hpp"
#include "stack/core/survey/survey.hpp"
#include "stack/core/survey/trouble.hpp"

namespace sluice::core {

// An endpoint's part in surveys: it asks, answers, and passes questions and answers on. It deals only with
// the ranks of its own job.
class Surveyor {
 public:
  Surveyor(const Context& context, PeerTable& peers, ConnectionManager& network);

  // A survey that is under way is dropped.
  void start(std::function<void(SurveyResult)> on_result, Time now);

  // It only keeps the record, for on_timer().
  void on_record(PeerId from, const wire::SurveyRecord& record, Bytes payload);
  Time deadline() const;
  void on_timer(Time now);

  Trouble& trouble() { return trouble_; }

 private:
  struct Received {
    PeerId from;
    wire::SurveyRecord record;
    std::vector<std::byte> payload;
  };
  // The way back, for the answers to a question that we have passed on.
  struct Route {
    PeerId asker;
    Time expires;
  };

  void on_question(const Received& question, Time now);
  void on_answer(const Received& answer, Time now);
  wire::Absence absence_of(PeerId peer, bool looks_at_process) const;

  Context context_;
  PeerTable& peers_;
  const ConnectionManager& network_;
  Courier courier_;
  Trouble trouble_;
  std::vector<Received> received_;
  std::map<uint32_t, Route> routes_;  // by survey
  std::optional<Survey> survey_;
  std::function<void(SurveyResult)> on_result_;
};

}  // namespace sluice::core
