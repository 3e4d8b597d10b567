add_library(bench_timing STATIC timing.c)
sluice_own_headers(bench_timing PUBLIC)

foreach(name incast overlap pingpong)
  sluice_c_program(${name} bench_timing PkgConfig::OPEN_MPI)
endforeach()

pkg_check_modules(BENCH_DPDK REQUIRED IMPORTED_TARGET libdpdk)
sluice_c_program(raw_frames bench_timing PkgConfig::BENCH_DPDK)

# The limit is defined with intel-ipsec-mb, which exists for x86-64 alone.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  sluice_c_program(protection bench_timing IPSec_MB isal)
endif()

add_executable(capture_maker capture_maker.cpp)
target_link_libraries(capture_maker PRIVATE sluice_net sluice_wire)
set_target_properties(capture_maker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
