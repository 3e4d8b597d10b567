#include "stack/core/survey/surveyor.hpp"

namespace sluice::core {
namespace {

using Kind = wire::SurveyRecord::Kind;
using wire::Absence;

}  // namespace

Surveyor::Surveyor(const Context& context, PeerTable& peers, ConnectionManager& network)
    : context_(context),
      peers_(peers),
      network_(network),
      courier_(context.engine, network),
      trouble_(context, peers, network, courier_) {}

void Surveyor::start(std::function<void(SurveyResult)> on_result, Time now) {
  on_result_ = std::move(on_result);
  survey_.emplace(security::draw<uint32_t>(context_.config.random), peers_, courier_, network_, now);
  for (PeerId peer = kSelf + 1; peer < peers_.size(); peer++)
    survey_->on_absence(peers_[peer].id, absence_of(peer, false));
}

void Surveyor::on_record(PeerId from, const wire::SurveyRecord& record, Bytes payload) {
  if (peers_[from].is_rank) {
    received_.push_back({from, record, {payload.begin(), payload.end()}});
  } else {
    context_.counters.drop_foreign++;
  }
}

Time Surveyor::deadline() const {
  return received_.empty() ? std::min(courier_.deadline(), survey_ ? survey_->deadline() : kNever) : Time{};
}

void Surveyor::on_timer(Time now) {
  std::erase_if(routes_, [&](const auto& route) { return now > route.second.expires; });
  for (const Received& each : std::exchange(received_, {})) {
    switch (each.record.kind) {
      case Kind::kQuestion:
      case Kind::kLookUp: on_question(each, now); break;
      case Kind::kReport:
      case Kind::kAbsence: on_answer(each, now); break;
      case Kind::kTrouble:
        trouble_.on_told(each.record.subject,
                         {reinterpret_cast<const char*>(each.payload.data()), each.payload.size()}, now);
        break;
    }
  }
  if (now >= courier_.deadline()) courier_.on_timer(now);
  if (std::optional<SurveyResult> result = survey_ ? survey_->on_timer(now) : std::nullopt) {
    survey_.reset();
    on_result_(std::move(*result));
  }
}

void Surveyor::on_question(const Received& question, Time now) {
  const uint32_t survey = question.record.survey;
  const bool is_look_up = question.record.kind == Kind::kLookUp;
  for (Bytes ids = question.payload; ids.size() >= sizeof(wire::EndpointId);
       ids = ids.subspan(sizeof(wire::EndpointId))) {
    const auto id = load<wire::EndpointId>(ids.data());
    const std::optional<PeerId> peer = peers_.find(id);
    if (!peer || !peers_[*peer].is_rank) continue;
    if (peer == kSelf) {
      const std::string text = context_.config.describe_self(wire::kMaxEagerSize);
      courier_.send(question.from, {.kind = Kind::kReport, .survey = survey, .subject = id},
                    std::as_bytes(std::span(text)), now);
    } else if (const Absence absence = absence_of(*peer, is_look_up); absence != Absence::kSilent) {
      courier_.send(question.from, {.kind = Kind::kAbsence, .survey = survey, .subject = id},
                    bytes_of(absence), now);
    } else if (!is_look_up) {
      routes_[survey] = {question.from, now + Survey::kLongest};
      courier_.send(*peer, {.survey = survey}, bytes_of(id), now);
    }
  }
}

void Surveyor::on_answer(const Received& answer, Time now) {
  const wire::SurveyRecord& record = answer.record;
  if (survey_ && survey_->id() == record.survey) {
    if (record.kind == Kind::kReport) survey_->on_report(record.subject, answer.payload, now);
    if (record.kind == Kind::kAbsence && !answer.payload.empty())
      survey_->on_absence(record.subject, load<Absence>(answer.payload.data()));
  } else if (const auto route = routes_.find(uint32_t{record.survey}); route != routes_.end()) {
    courier_.send(route->second.asker, record, answer.payload, now);
  }
}

Absence Surveyor::absence_of(PeerId peer, bool looks_at_process) const {
  if (context_.engine.state_of(peer) == Status::kPeerClosed) return Absence::kClosed;
  if (!looks_at_process) return Absence::kSilent;
  switch (context_.config.process_state_now(peers_[peer].id)) {
    case wire::ProcessState::kStopped: return Absence::kStopped;
    case wire::ProcessState::kInDebugger: return Absence::kInDebugger;
    // That means nothing unless it is of this host.
    case wire::ProcessState::kAbsent:
      return network_.is_local(peer) || peers_[peer].has_ips_of(peers_[kSelf]) ? Absence::kEnded
                                                                               : Absence::kSilent;
    default: return Absence::kSilent;
  }
}

}  // namespace sluice::core
