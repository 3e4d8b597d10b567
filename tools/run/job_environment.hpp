#pragma once

// What `run` and `env` share: from their options to the variables of a job.

#include "tools/process.hpp"

namespace sluice::tools {

std::vector<Option> setting_options();

// Checks the options and the inherited settings, and makes the folders that they name.
// `job_id` may be empty. Throws Error.
Variables job_environment(const Arguments& arguments, const std::string& job_id);

}  // namespace sluice::tools
