find_package(CLI11 REQUIRED)

add_executable(sluice main.cpp env.cpp job_environment.cpp open_mpi.cpp process.cpp rank.cpp run.cpp
                      transport_choice.cpp)
sluice_own_headers(sluice PRIVATE)
target_sources(sluice PRIVATE host_check.cpp launcher_options.cpp mpi_library.cpp)
target_sources(sluice PRIVATE inspect.cpp)
target_sources(sluice PRIVATE top.cpp top/asking.cpp top/prometheus.cpp top/screen.cpp top/snapshot.cpp top/views.cpp)
target_sources(sluice PRIVATE doctor.cpp doctor/host.cpp doctor/launcher.cpp doctor/mpi.cpp doctor/pairs.cpp
                              doctor/prober.cpp)
# Only its headers: `sluice doctor` loads the library, and only under a launcher.
pkg_check_modules(PMIX REQUIRED pmix)
target_include_directories(sluice SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
target_link_libraries(sluice PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(sluice PRIVATE sluice_pcap)
target_sources(sluice PRIVATE perf.cpp perf/histogram.cpp perf/json.cpp perf/line.cpp perf/other_end.cpp
                              perf/plan.cpp perf/raw_port.cpp perf/raw_receiver.cpp perf/raw_sender.cpp
                              perf/sizes.cpp perf/stack_modes.cpp perf/stack_port.cpp perf/table.cpp
                              perf/watch.cpp)
target_sources(sluice PRIVATE cores.cpp nic.cpp)
target_link_libraries(sluice PRIVATE sluice_nic)
target_sources(sluice PRIVATE replay.cpp)
target_link_libraries(sluice PRIVATE sluice_replay)
target_link_libraries(sluice PRIVATE sluice_endpoint CLI11::CLI11 ${CMAKE_DL_LIBS})
# It runs once, and optimising CLI11 takes longer than all the rest of the command.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_sources(sluice PRIVATE command.cpp manual.cpp)
set_property(SOURCE main.cpp manual.cpp PROPERTY COMPILE_DEFINITIONS
             SLUICE_VERSION="${PROJECT_VERSION}" SLUICE_DESCRIPTION="${PROJECT_DESCRIPTION}")
add_dependencies(sluice sluice-fi)
install(TARGETS sluice RUNTIME DESTINATION bin)
install(FILES sluice-nic.service DESTINATION lib/systemd/system)
