#include "tools/run/route.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace sluice::tools {
namespace {

// Open MPI and libfabric both take a list of the names allowed or, after a "^", of those left out.
bool allows(std::string_view list, std::string_view name) {
  list = trimmed(list);
  if (list.empty()) return true;
  const bool negated = list.starts_with('^');
  const Words names = split(list.substr(negated ? 1 : 0), ',');
  return negated != std::ranges::any_of(names, [&](auto& item) { return trimmed(item) == name; });
}

// btl/ofi's mode 0 is windows alone, 1 is messages alone, and 2 is both.
constexpr const char* kOfiMode = "OMPI_MCA_btl_ofi_mode";

// Within a host, version 4 would prefer osc/rdma on btl/vader, whose atomics crash or fetch wrong bytes. This
// puts it below osc/pt2pt.
const Choice kWindowsAsMessages{"OMPI_MCA_osc_rdma_priority", "5"};

// ob1 would fetch a large message with one read, and write past a buffer that is too short for it.
const Choice kNoReadsForMessages{"OMPI_MCA_pml_ob1_max_rdma_per_request", "0"};

// btl/ofi completes a long fragment after later short ones. With several receives posted, osc/pt2pt would
// then apply accumulates out of order.
const Choice kOneFragmentAtATime{"OMPI_MCA_osc_pt2pt_receive_count", "1"};

// Should the job turn out to be Open MPI's after all, it still finds no way round Sluice.
const Route kOtherLibrary{"libfabric", "cm", "", {}};
const Route kComponent4{"pml", "sluice", "", {kWindowsAsMessages}};
const Route kComponent5{"pml+btl", "sluice", "self,sluice", {}};
const Route kTags5{"cm+btl", "cm", "self,ofi", {{kOfiMode, "0"}}};
const Route kBytes4{
    "ob1+pt2pt", "ob1", "self,ofi", {{kOfiMode, "1"}, kWindowsAsMessages, kOneFragmentAtATime}};
const Route kBytes5{"ob1", "ob1", "self,ofi", {{kOfiMode, "2"}, kNoReadsForMessages}};
// Without the last, MPI_Finalize waits for the dead.
const Route kFaultTolerant{"ulfm",
                           "ob1",
                           "self,ofi",
                           {{kOfiMode, "2"}, kNoReadsForMessages, {"OMPI_MCA_async_mpi_finalize", "true"}}};

}  // namespace

bool Choice::is_kept_by(std::string_view list) const {
  return value.starts_with('^') ? !allows(list, value.substr(1)) : list == value;
}

bool Choice::may_replace(std::string_view list) const {
  if (value.starts_with('^')) return trimmed(list).empty() || trimmed(list).starts_with('^');
  return std::ranges::all_of(split(value, ','), [&](auto& name) { return allows(list, name); });
}

std::vector<Choice> Route::choices() const {
  // The ucx, ucc and hcoll components would carry traffic themselves. Debian also turns off osc/pt2pt, which
  // carries version 4's one-sided calls over us.
  std::vector<Choice> all{{"FI_PROVIDER", "sluice"},
                          {"MPIR_CVAR_CH4_NETMOD", "ofi"},
                          {"OMPI_MCA_mtl", "ofi"},
                          {"OMPI_MCA_mtl_ofi_provider_include", "sluice"},
                          {"OMPI_MCA_osc", "^ucx"},
                          {"OMPI_MCA_coll_ucc_enable", "0"},
                          {"OMPI_MCA_coll_hcoll_enable", "0"},
                          {"OMPI_MCA_pml", pml}};
  if (!btl.empty()) all.push_back({"OMPI_MCA_btl", btl});
  all.insert(all.end(), extra.begin(), extra.end());
  return all;
}

const Route* route_named(std::string_view name) {
  for (const Route* route :
       {&kOtherLibrary, &kComponent4, &kComponent5, &kTags5, &kBytes4, &kBytes5, &kFaultTolerant}) {
    if (route->name == name) return route;
  }
  return nullptr;
}

std::vector<const Route*> routes_for(const MpiLibrary& library, bool fault_tolerant) {
  if (library.open_mpi == 0) return {&kOtherLibrary};
  const bool has_component = !library.component.empty();
  // Version 4's cm gives wrong data.
  if (library.open_mpi == 4) return {has_component ? &kComponent4 : &kBytes4};
  if (fault_tolerant) return {&kFaultTolerant};
  if (has_component) return {&kComponent5, &kTags5, &kBytes5};
  return {&kTags5, &kBytes5};
}

}  // namespace sluice::tools
