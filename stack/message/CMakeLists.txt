sluice_layer(message SOURCES one_sided/atomics.cpp credit.cpp message_engine.cpp one_sided/one_sided.cpp
             matching/posted_receives.cpp rendezvous.cpp send_buffer.cpp matching/unexpected_messages.cpp
             USES wire)
target_include_directories(sluice_message PUBLIC ${PROJECT_SOURCE_DIR}/include)
