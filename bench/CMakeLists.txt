add_library(bench_timing STATIC programs/timing.c)
sluice_own_headers(bench_timing PUBLIC)

foreach(name incast life overlap patterns pingpong stream stuck sweep)
  sluice_c_program(programs/${name} bench_timing PkgConfig::OPEN_MPI Threads::Threads)
endforeach()
sluice_c_program(programs/delay_line bench_timing)
sluice_c_program(programs/without_cma)

if(SLUICE_HAS_DPDK)
  sluice_c_program(programs/raw_frames bench_timing PkgConfig::DPDK)
endif()
# The limit is defined with these two.
if(SLUICE_HAS_IPSEC_MB AND SLUICE_HAS_ISAL)
  sluice_c_program(programs/protection bench_timing ${IPSEC_MB} PkgConfig::ISAL)
endif()

# bench_program(NAME layer...): builds NAME.cpp beside the C programs.
function(bench_program name)
  add_executable(bench_${name} programs/${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE ${ARGN})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

bench_program(bare bench_timing sluice_endpoint)
sluice_link_whole(bench_bare)
bench_program(capture_maker sluice_net sluice_wire)
bench_program(matching sluice_core)
sluice_link_whole(bench_matching)
bench_program(nic_hop bench_timing sluice_driver)
