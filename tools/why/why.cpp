#include "base/error.hpp"
#include "tools/command.hpp"
#include "tools/output.hpp"
#include "tools/top/job.hpp"
#include "tools/why/diagnosis.hpp"

namespace sluice::tools {
namespace {

// A job's folder is often named by its id. While the job runs, its ranks know more than their files.
std::pair<Snapshots, Diagnosis::Source> job_named(const std::string& name) {
  if (name.find('/') == std::string::npos) {
    try {
      return {query_job(name), Diagnosis::Source::kLive};
    } catch (const Error&) {
      if (std::error_code error; !std::filesystem::exists(name, error)) throw;
    }
  }
  return {newest_job(saved_snapshots(name)), Diagnosis::Source::kFolder};
}

int why(const Arguments& arguments) {
  if (arguments.operands.size() > 1) throw Error("`sluice why` explains one job; name one job or one folder");
  const auto [job, source] = job_named(arguments.operands.empty() ? "" : arguments.operands.front());
  const Diagnosis diagnosis(job, source);
  if (arguments.options.contains("--json")) {
    print(diagnosis.json(), true);
  } else {
    for (const std::string& line : diagnosis.lines()) print(line + '\n', true);
  }
  return 0;
}

}  // namespace

Command why_command() {
  return {.name = "why",
          .summary = "Say why a job is stuck or slow, from any one of its hosts",
          .options = {{"--json", "", "Print the causes, and every rank's operations, as JSON"}},
          .operands =
              "Name the job if this host runs several, or a folder of --stats files: sluice why [JOB | DIR]",
          .main = why};
}

}  // namespace sluice::tools
