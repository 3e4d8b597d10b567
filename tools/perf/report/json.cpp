#include "tools/perf/report/json.hpp"

#include <nlohmann/json.hpp>

namespace sluice::tools::perf {
namespace {

using Json = nlohmann::ordered_json;

// Keys may be added within a format. None is removed or changes its meaning.
constexpr int kFormat = 1;

Json json_of(const EndState& end) {
  Json json = {{"host", end.host},
               {"driver", end.driver},
               {"address", to_string(end.address)},
               {"core", end.core ? Json(*end.core) : Json()}};
  end.counters.for_each([&](const char* name, uint64_t value) { json["counters"][name] = value; });
  return json;
}

Json json_of(const Result& result) {
  const auto [mode, size, window] = result.trial;
  Json json = {
      {"mode", name_of(mode)}, {"size", size}, {"count", result.count}, {"seconds", to_seconds(result.time)}};
  if (mode == Mode::kRate || mode == Mode::kStream) json["window"] = window;
  if (mode != Mode::kLatency && mode != Mode::kPing) {
    json["per_second"] = result.per_second(result.count);
    json["bytes_per_second"] = result.per_second(result.count * size);
  }
  for (const auto& [name, microseconds] : result.times) {
    json[mode == Mode::kPing ? "round_trip_us" : "one_way_us"][name] = microseconds;
  }
  if (result.lost) json["lost"] = *result.lost;
  return json;
}

Json json_of(const Verdict& verdict) {
  return {{"payloads", verdict.payloads},
          {"wrong_payloads", verdict.wrong_payloads},
          {"wrong_bytes", verdict.wrong_bytes}};
}

}  // namespace

std::string json_text(const Plan& plan, const Outcome& outcome) {
  const Path path = path_of(plan, outcome.ends);
  const bool uses_stack =
      plan.mode == Mode::kLatency || plan.mode == Mode::kRate || plan.mode == Mode::kStream;
  Json json = {{"format", kFormat},
               {"path", path.name},
               {"caveat", path.caveat},
               {"driver", outcome.ends.front().driver},
               {"encrypted", uses_stack && plan.settings.encrypt && !plan.settings.shm},
               {"interrupted", outcome.interrupted},
               {"check", plan.check ? json_of(outcome.verdict()) : Json()},
               {"results", Json::array()},
               {"ends", Json::array()}};
  for (const Result& result : outcome.results) json["results"].push_back(json_of(result));
  for (const EndState& end : outcome.ends) json["ends"].push_back(json_of(end));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace sluice::tools::perf
