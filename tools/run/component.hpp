#pragma once

// The builds of Sluice's Open MPI component in this installation: one folder for each Open MPI.

#include <filesystem>
#include <string>

namespace sluice::tools {

std::filesystem::path components_folder();

// Whether it was built for the Open MPI in this libmpi.
bool fits(const std::filesystem::path& component, const std::string& library);

// The name of the folder whose component fits. Empty if none does.
std::string find_component(const std::string& library);

// The folder that holds ompi/mca/pml/pml.h for this mpicc. Empty if its Open MPI was installed without
// internal headers. Throws Error if it is not Open MPI's.
std::filesystem::path internal_headers(const std::string& wrapper);

// Open MPI's search path for components as it is now, with that folder added.
std::string component_search_path(const std::string& name);

inline constexpr const char* kComponentPath = "OMPI_MCA_mca_base_component_path";
inline constexpr const char* kComponentFile = "mca_pml_sluice.so";

}  // namespace sluice::tools
