find_package(CLI11 REQUIRED)

# Apart from the command, so that the simulator's jobs can be diagnosed too.
sluice_layer(diagnosis
  SOURCES top/snapshot.cpp why/deadlocks.cpp why/diagnosis.cpp why/faults.cpp why/phrases.cpp why/ranks.cpp why/stragglers.cpp
  USES stats LINKS nlohmann_json::nlohmann_json)

add_executable(sluice
  command.cpp cores.cpp main.cpp page_file.cpp process.cpp
  add_mpi.cpp env.cpp inspect.cpp manual.cpp nic.cpp rank.cpp replay.cpp
  doctor/doctor.cpp doctor/host.cpp doctor/large_jobs.cpp doctor/mpi.cpp doctor/pairs.cpp doctor/prober.cpp
  perf/control_channel.cpp perf/peer_process.cpp perf/perf.cpp perf/plan.cpp perf/signals.cpp perf/sizes.cpp perf/monitor.cpp
    perf/raw/port.cpp perf/raw/receiver.cpp perf/raw/sender.cpp perf/stack/modes.cpp perf/stack/port.cpp
    perf/report/histogram.cpp perf/report/json.cpp perf/report/table.cpp
  run/component.cpp run/job_environment.cpp run/mpi_library.cpp run/provider.cpp run/repair_check.cpp run/route.cpp
    run/run.cpp run/container.cpp run/fallback_guard.cpp run/transport_choice.cpp
    run/launcher/hydra.cpp run/launcher/open_mpi.cpp run/launcher/options.cpp run/launcher/slurm.cpp
  top/job.cpp top/page.cpp top/prometheus.cpp top/screen.cpp top/stats_client.cpp top/top.cpp top/views.cpp
  why/why.cpp)
sluice_own_headers(sluice PRIVATE)
sluice_link_whole(sluice)
if(SLUICE_HAS_PMIX)
  target_sources(sluice PRIVATE doctor/launcher.cpp)
  target_include_directories(sluice SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
else()
  target_sources(sluice PRIVATE doctor/launcher_left_out.cpp)
endif()
target_link_libraries(sluice PRIVATE sluice_diagnosis sluice_endpoint sluice_nic sluice_pcap sluice_proof sluice_replay
                                     CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_dependencies(sluice open_mpi_route sluice-check-repairs sluice-fi)

# It runs once, and optimising CLI11 takes longer than all the rest of the command.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_property(SOURCE add_mpi.cpp main.cpp manual.cpp PROPERTY COMPILE_DEFINITIONS
             SLUICE_VERSION="${PROJECT_VERSION}" SLUICE_DESCRIPTION="${PROJECT_DESCRIPTION}")
set_property(SOURCE add_mpi.cpp APPEND PROPERTY COMPILE_DEFINITIONS OPEN_MPI_ATOMICS="${OPEN_MPI_ATOMICS}")

install(TARGETS sluice RUNTIME DESTINATION bin)
configure_file(run/launcher/sluice-hydra.conf ${PROJECT_BINARY_DIR}/lib/sluice/sluice-hydra.conf COPYONLY)
install(FILES run/launcher/sluice-hydra.conf DESTINATION lib/sluice)
install(FILES sluice-nic.service DESTINATION lib/systemd/system)
