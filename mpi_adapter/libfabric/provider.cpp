// The entry point. libfabric may load this into any process, so nothing starts before an endpoint opens.

#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>

#include <algorithm>

#include "mpi_adapter/libfabric/boundary.hpp"
#include "mpi_adapter/libfabric/domain.hpp"
#include "mpi_adapter/libfabric/info.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::ofi {
namespace {

constexpr uint32_t kNewestTestedApi = FI_VERSION(2, 6);

// No clean-up: at exit, endpoints left open end with the process. Closing them there could wait on a
// peer, or on the thread that called exit.
constinit fi_provider provider{.version = FI_VERSION(SLUICE_MAJOR, SLUICE_MINOR),
                               .name = kProviderName,
                               .getinfo = get_info,
                               .fabric = open_fabric,
                               .cleanup = [] {}};

// Lists the variables in `fi_info --env`.
int define_variables() {
  for (const Setting& setting : setting_table()) {
    const std::string name = lower_case(setting.variable + kVariablePrefix.size());
    const fi_param_type type = *setting.value_name == '\0' ? FI_PARAM_BOOL : FI_PARAM_STRING;
    fi_param_define(&provider, name.c_str(), type, "%s", setting.help);
  }
  return 0;
}

}  // namespace
}  // namespace sluice::ofi

extern "C" [[gnu::visibility("default")]] fi_provider* fi_prov_ini() {
  using namespace sluice::ofi;
  provider.fi_version = std::min(fi_version(), kNewestTestedApi);
  return guarded(define_variables) == 0 ? &provider : nullptr;
}
