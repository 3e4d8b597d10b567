add_library(simulator STATIC machine.cpp network.cpp workload.cpp
            congestion/cubic_flow.cpp congestion/scenario.cpp congestion/scorecard.cpp paths/permutation.cpp)
sluice_own_headers(simulator PUBLIC)
target_link_libraries(simulator PUBLIC sluice_shm)

sluice_test(sim_test
            SOURCES bad_packet_test.cpp congestion/congestion_test.cpp delivery_test.cpp flow_control_test.cpp lifetime_test.cpp
                    one_sided_test.cpp scale_test.cpp send_buffer_test.cpp shared_memory_test.cpp stopped_peer_test.cpp
                    survey_test.cpp paths/fabric_test.cpp paths/rails_test.cpp paths/spraying_test.cpp
            LINKS simulator sluice_diagnosis test_support)

function(simulator_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE simulator)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

simulator_program(soak soak.cpp)
simulator_program(scorecard congestion/print_scorecard.cpp)
simulator_program(permutations paths/print_permutations.cpp)
