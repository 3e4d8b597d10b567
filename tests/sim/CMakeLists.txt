add_library(simulator STATIC machine.cpp network.cpp workload.cpp
            congestion/cubic_flow.cpp congestion/scenario.cpp congestion/scorecard.cpp)
sluice_own_headers(simulator PUBLIC)
target_link_libraries(simulator PUBLIC sluice_shm)

sluice_test(sim_test
            SOURCES bad_packet_test.cpp congestion/congestion_test.cpp delivery_test.cpp flow_control_test.cpp lifetime_test.cpp
                    one_sided_test.cpp scale_test.cpp send_buffer_test.cpp shared_memory_test.cpp stopped_peer_test.cpp
            LINKS simulator test_support)

add_executable(soak soak.cpp)
target_link_libraries(soak PRIVATE simulator)
set_target_properties(soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(scorecard congestion/print_scorecard.cpp)
target_link_libraries(scorecard PRIVATE simulator)
set_target_properties(scorecard PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
