sluice_layer(message SOURCES atomics.cpp credit.cpp messenger.cpp one_sided.cpp
             posted_receives.cpp rendezvous.cpp unexpected_messages.cpp
             USES wire)
