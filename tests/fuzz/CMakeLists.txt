add_custom_target(fuzzers)

# sluice_fuzzer(NAME SOURCES file... LINKS target...): a libFuzzer program, and a test that runs it briefly.
function(sluice_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINKS")
  add_executable(${name} ${ARG_SOURCES})
  sluice_own_headers(${name} PRIVATE)
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(fuzzers ${name})
  add_test(NAME ${name} COMMAND ${name} -max_total_time=8 -seed=1)
  set_tests_properties(${name} PROPERTIES LABELS fuzz TIMEOUT 120)
endfunction()

sluice_fuzzer(fuzz_frames SOURCES fuzz_frames.cpp LINKS sluice_core)
sluice_fuzzer(fuzz_network_headers SOURCES fuzz_network_headers.cpp LINKS sluice_net)
sluice_fuzzer(fuzz_options SOURCES fuzz_options.cpp LINKS sluice_endpoint)
target_include_directories(fuzz_network_headers PRIVATE ${PROJECT_BINARY_DIR}/layers/tests-unit)
