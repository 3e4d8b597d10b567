set(CMAKE_UNITY_BUILD OFF)  # clang-tidy takes the command for each of these files from this build

add_executable(make_corpus make_corpus.cpp recording.cpp)
sluice_own_headers(make_corpus PRIVATE)
target_link_libraries(make_corpus PRIVATE simulator sluice_net)
target_compile_options(make_corpus PRIVATE -O0)
set_target_properties(make_corpus PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(corpus ${PROJECT_BINARY_DIR}/corpus)
add_test(NAME make_corpus COMMAND make_corpus ${corpus})
set_tests_properties(make_corpus PROPERTIES LABELS fuzz TIMEOUT 120 FIXTURES_SETUP corpus)

add_custom_target(fuzzers DEPENDS make_corpus)
set(briefly -max_total_time=8 -seed=1)

# sluice_fuzzer(NAME SOURCES file... LINKS target...): a libFuzzer program, and a test that runs it briefly
# from the seeds that make_corpus has written for it.
function(sluice_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINKS")
  add_executable(${name} ${ARG_SOURCES})
  sluice_own_headers(${name} PRIVATE)
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(fuzzers ${name})
  add_test(NAME ${name} COMMAND ${name} ${briefly} ${corpus}/${name})
  set_tests_properties(${name} PROPERTIES LABELS fuzz TIMEOUT 120 FIXTURES_REQUIRED corpus)
endfunction()

sluice_fuzzer(fuzz_packets SOURCES fuzz_packets.cpp LINKS sluice_core)
sluice_fuzzer(fuzz_network_headers SOURCES fuzz_network_headers.cpp LINKS sluice_net)
sluice_fuzzer(fuzz_options SOURCES fuzz_options.cpp LINKS sluice_endpoint)
target_include_directories(fuzz_network_headers PRIVATE ${PROJECT_BINARY_DIR}/layers/tests-unit)
sluice_fuzzer(fuzz_capture_files SOURCES fuzz_capture_files.cpp LINKS sluice_pcap)
sluice_fuzzer(fuzz_captured_frames SOURCES fuzz_captured_frames.cpp LINKS sluice_pcap)

# The seeds are plain captures, and take up most of that run's time. This run reaches the other kinds of file.
add_test(NAME fuzz_capture_files_unseeded COMMAND fuzz_capture_files ${briefly})
set_tests_properties(fuzz_capture_files_unseeded PROPERTIES LABELS fuzz TIMEOUT 120)
