#pragma once

#include <string>

// What the environment says about the job that this process is a rank of.
namespace sluice::dpdk {

// The same for the ranks of a job, and different between jobs and between users.
std::string job_name();

// Throws Error if the launcher says that the job has more than two ranks, or more than one host.
void check_job_fits_memif();

}  // namespace sluice::dpdk
