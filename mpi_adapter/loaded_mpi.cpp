#include "mpi_adapter/loaded_mpi.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <array>
#include <span>

#include "base/error.hpp"
#include "mpi_adapter/open_mpi/marks.hpp"

namespace sluice {
namespace {

using Family = LoadedMpi::Family;

constexpr size_t kMostFrames = 128;

const link_map* object_at(const void* address) {
  Dl_info unused{};
  void* object = nullptr;
  dladdr1(address, &unused, &object, RTLD_DL_LINKMAP);
  return static_cast<const link_map*>(object);
}

void* symbol_of(const char* object, const char* name) {
  void* handle = dlopen(object, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* symbol = dlsym(handle, name);
  dlclose(handle);
  return symbol;
}

// Without memmem, as AddressSanitizer would object to the gaps between constants.
[[gnu::no_sanitize_address]] bool holds(const char* bytes, size_t size, const char* text) {
  for (size_t start = 0; start < size; ++start) {
    size_t same = 0;
    while (text[same] != '\0' && start + same < size && bytes[start + same] == text[same]) ++same;
    if (text[same] == '\0') return true;
  }
  return false;
}

// A library that is linked into the program exports no symbols, but its texts give it away.
Family family_linked_into_program() {
  const auto look = [](dl_phdr_info* program, size_t /*size*/, void* result) {
    for (const ElfW(Phdr) & segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
      const auto* bytes = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
      if (holds(bytes, segment.p_filesz, open_mpi::kEmbeddedText))
        *static_cast<Family*>(result) = Family::kOpenMpi;
      if (holds(bytes, segment.p_filesz, "MPIR_CVAR_CH4_OFI_"))
        *static_cast<Family*>(result) = Family::kMpich;
    }
    return 1;  // the program is the first object
  };
  Family family = Family::kNone;
  dl_iterate_phdr(look, &family);
  return family;
}

}  // namespace

LoadedMpi LoadedMpi::of_caller() {
  std::array<void*, kMostFrames> frames{};
  const auto count = static_cast<size_t>(backtrace(frames.data(), frames.size()));
  LoadedMpi mpi;
  for (const void* frame : std::span(frames).first(count)) {
    const link_map* object = object_at(frame);
    if (object == nullptr || (!mpi.objects_.empty() && mpi.objects_.back() == object->l_name)) continue;
    mpi.objects_.emplace_back(object->l_name);
    const void* entry = symbol_of(object->l_name, "PMPI_Init");
    if (entry == nullptr || object_at(entry) != object) continue;
    mpi.file_ = object->l_name;
    // Every other MPI on libfabric descends from MPICH.
    mpi.family_ = mpi.find(open_mpi::kExportedSymbol) != nullptr ? Family::kOpenMpi : Family::kMpich;
    return mpi;
  }
  static const Family linked = family_linked_into_program();
  LoadedMpi inside;
  inside.family_ = linked;
  return inside;
}

void* LoadedMpi::find(const char* name) const {
  for (const std::string& object : objects_) {
    if (void* symbol = symbol_of(object.c_str(), name)) return symbol;
  }
  return nullptr;
}

void* LoadedMpi::need(const char* name) const {
  void* symbol = find(name);
  if (symbol == nullptr)
    throw Error("this MPI library lacks {}, which Sluice needs; use a standard build", name);
  return symbol;
}

}  // namespace sluice
