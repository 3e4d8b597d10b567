#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "mpi_adapter/open_mpi/proof/identity.hpp"

namespace sluice::open_mpi {
namespace {

namespace fs = std::filesystem;

class OpenMpiIdentity : public testing::Test {
 protected:
  ~OpenMpiIdentity() override { fs::remove_all(lib); }

  static void write(const fs::path& file, const char* contents) {
    fs::create_directories(file.parent_path());
    std::ofstream(file) << contents;
  }

  const fs::path lib = testing::TempDir() + "sluice-identity-" + std::to_string(getpid());
  const fs::path library = lib / "libmpi.so.40";
};

// A verdict on the repairs is kept under the identity, and would otherwise outlive an upgrade of a component.
TEST_F(OpenMpiIdentity, ChangesWithEachComponentThatIsRepairedAndNoOther) {
  write(library, "library");
  for (const char* folder : {"openmpi", "openmpi/lib/openmpi3"}) {
    for (const char* component : {"mca_pml_cm.so", "mca_mtl_ofi.so", "mca_pml_ob1.so", "mca_btl_ofi.so"}) {
      write(lib / folder / component, "old");
      const std::string before = identity_of(library);
      write(lib / folder / "mca_btl_tcp.so", component);
      EXPECT_EQ(identity_of(library), before);
      write(lib / folder / component, "new");
      EXPECT_NE(identity_of(library), before) << folder << '/' << component;
    }
  }
}

}  // namespace
}  // namespace sluice::open_mpi
