#include "tools/cores.hpp"

#include <sched.h>

#include "tools/option_values.hpp"

namespace sluice::tools {

unsigned parse_core(std::string_view text) { return parse_number(text, 0, CPU_SETSIZE - 1); }

void move_to_core(unsigned core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) {
    throw Error("cannot run on core {}; name one that \"lscpu -e\" lists and that this cgroup may use", core);
  }
}

std::vector<unsigned> allowed_cores() {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(0, sizeof set, &set);
  std::vector<unsigned> cores;
  for (unsigned core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

}  // namespace sluice::tools
