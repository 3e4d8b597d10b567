#include "mpi_adapter/open_mpi/proof/identity.hpp"

#include <fstream>
#include <vector>

#include "base/format.hpp"
#include "stack/wire/crc32c.hpp"

namespace sluice::open_mpi {
namespace {

std::vector<std::filesystem::path> files_of(const std::filesystem::path& library) {
  std::error_code ignored;
  const std::filesystem::path beside = std::filesystem::canonical(library, ignored).parent_path();
  std::vector files{library};
  // Open MPI's own folder for components, and Debian's.
  for (const char* folder : {"openmpi", "openmpi/lib/openmpi3"}) {
    for (const char* component : {"mca_pml_cm.so", "mca_mtl_ofi.so", "mca_pml_ob1.so", "mca_btl_ofi.so"}) {
      files.push_back(beside / folder / component);
    }
  }
  return files;
}

}  // namespace

std::string identity_of(const std::filesystem::path& library) {
  std::vector<char> block(size_t{1} << 16);
  uint64_t size = 0;
  uint32_t crc = 0;
  for (const auto& name : files_of(library)) {
    for (std::ifstream file(name, std::ios::binary); file;) {
      const auto count = static_cast<size_t>(file.read(block.data(), std::ssize(block)).gcount());
      size += count;
      crc = wire::crc32c(std::as_bytes(std::span(block).first(count)), crc);
    }
  }
  return fmt::format("{}-{}-{:08x}", SLUICE_VERSION, size, crc);
}

}  // namespace sluice::open_mpi
