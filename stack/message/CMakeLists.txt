sluice_layer(message SOURCES atomics.cpp credit.cpp messenger.cpp one_sided.cpp
             posted_receives.cpp rendezvous.cpp send_buffer.cpp unexpected_messages.cpp
             USES wire)
target_include_directories(sluice_message PUBLIC ${PROJECT_SOURCE_DIR}/include)
