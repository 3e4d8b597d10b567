sluice_layer(message
  SOURCES credit.cpp invariants.cpp message_engine.cpp pending.cpp
          rendezvous/receiver.cpp rendezvous/send_buffer.cpp rendezvous/sender.cpp
          matching/posted_receives.cpp matching/unexpected_messages.cpp one_sided/atomics.cpp one_sided/one_sided.cpp
  USES wire)
target_include_directories(sluice_message PUBLIC ${PROJECT_SOURCE_DIR}/include)
