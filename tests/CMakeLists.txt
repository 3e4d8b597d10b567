find_package(GTest REQUIRED)
include(GoogleTest)

option(SLUICE_UNITY_TESTS "Compile the files of each test program as one" OFF)

set(test_seconds 300)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  set(test_seconds 1800)
endif()

# sluice_test(NAME SOURCES file... LINKS target...): a GoogleTest program, labelled with its folder's name.
function(sluice_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINKS")
  add_executable(${name} ${ARG_SOURCES})
  sluice_own_headers(${name} PRIVATE)
  target_link_libraries(${name} PRIVATE ${ARG_LINKS} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  # Tests wait on the compiler far longer than on their own code.
  target_compile_options(${name} PRIVATE -O0)
  if(SLUICE_UNITY_TESTS)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  get_filename_component(label ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${label} TIMEOUT ${test_seconds})
endfunction()

add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(sim)
add_subdirectory(mpi)
if(SLUICE_FUZZ)
  add_subdirectory(fuzz)
endif()
